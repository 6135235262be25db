#include "bench/cli/run_plan.h"

#include <fmt/core.h>

#include "bench/cli/arguments.h"
#include "bench/cli/outputs.h"
#include "bench/cli/runner.h"
#include "bench/plan/writers.h"
#include "bench/results/output_file.h"
#include "bench/suites/parameters.h"
#include "bench/usage_error.h"

namespace embcache::bench {
namespace {

constexpr const char* kPlanSummary = "Size a cache: miss curves, memory bill and a recommendation";

Parameters plan_parameters() {
  return concatenated({plan::curve_parameters(), plan::single_parameters()});
}

Parameters plan_file_parameters() {
  return {{"json", Kind::kText, "", "Write the plan to this file; - is standard output"},
          {"html", Kind::kText, "", "Write a page with the curves to this file; - likewise"}};
}

// Refuses before any request is read. Returns whether a file format takes standard output.
bool prepare_plan_outputs(const Config& files, const Arguments& arguments, const plan::Link& link) {
  Outputs outputs({}, arguments);
  if (link.is_from_file) outputs.protect(link.name, "the results that --link reads");
  bool takes_out = false;
  for (const auto& [format, value] : files.fields()) {
    if (files.text(format) != "-") {
      outputs.claim(flag_of(format), files.text(format), "the " + format + " output");
    } else if (std::exchange(takes_out, true)) {
      refuse("--json and --html cannot both go to standard output");
    }
  }
  outputs.prepare();
  return takes_out;
}

}  // namespace

void run_plan(std::span<const std::string> words, std::ostream& out, std::ostream& log) {
  const Arguments arguments =
      parse_arguments("plan", concatenated({plan_parameters(), plan_file_parameters()}), words);
  const Config config = single_values(plan::single_parameters(), arguments);
  const Config files = single_values(plan_file_parameters(), arguments);
  const Warn warn = warn_on(log);
  warn_of_repeats(arguments, "", warn);
  const plan::Link link = plan::link_from(config.text("link"));
  const bool takes_out = prepare_plan_outputs(files, arguments, link);

  const plan::Plan made = plan::make_plan(
      arguments, config, link, warn, [&](const std::string& line) { log << line << std::endl; });
  const auto write = [&](const char* format, void (*writer)(const plan::Plan&, std::ostream&)) {
    if (!files.has(format)) return;
    const auto write_to = [&](std::ostream& stream) { writer(made, stream); };
    files.text(format) == "-" ? write_to(out) : write_file(files.text(format), write_to);
  };
  write("json", plan::write_plan_json);
  write("html", plan::write_plan_html);
  plan::write_plan_text(made, takes_out ? log : out);
}

std::string plan_help() {
  return flags_help("plan", kPlanSummary, plan_parameters(), plan_file_parameters()) +
         "\nThe policy takes a comma list, and a size also a range (1MiB:1GiB:x2).\n\nExample:\n"
         "  embcache plan --requests log.tsv --columns user,items --budget 8GiB --html plan.html\n";
}

std::string plan_overview() { return overview_line("plan", kPlanSummary); }

}  // namespace embcache::bench
