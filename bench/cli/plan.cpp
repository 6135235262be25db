// embcache plan.
#include <fmt/core.h>

#include "base/error.h"
#include "base/output.h"
#include "bench/cli/commands.h"
#include "bench/cli/outputs.h"
#include "bench/plan/writers.h"

namespace embcache::bench {
namespace {

constexpr const char* kPlanSummary = "Size a cache: miss curves, memory bill and a recommendation";

Parameters plan_file_parameters() {
  return {{"json", Kind::kText, "", "Write the plan to this file; - is standard output"},
          {"html", Kind::kText, "", "Write a page with the curves to this file; - likewise"}};
}

void run_plan(Words words, std::ostream& out, std::ostream& log) {
  const Arguments arguments =
      parse_arguments("plan", concatenated({plan_parameters(), plan_file_parameters()}), words);
  const PlanSpec spec = plan_spec(arguments);
  const Config files = single_values(plan_file_parameters(), arguments);
  const Warn warn = warn_on(log);
  warn_of_repeats(arguments, "", warn);
  const plan::Link link = plan::link_from(spec.link);
  Outputs outputs = outputs_reading(arguments);
  if (link.is_from_file) outputs.protect(link.name, "the results that --link reads");
  const Output json = outputs.claim(output_in(files, "json", out), "the json output");
  const Output html =
      outputs.claim(output_in(files, "html", out, FileKind::kPage), "the html output");
  outputs.prepare();

  const plan::Plan made = plan::make_plan(spec, link, warn, progress_on(log));
  json.write([&](std::ostream& to) { plan::write_plan_json(made, to); });
  html.write([&](std::ostream& to) { plan::write_plan_html(made, to); });
  plan::write_plan_text(made, outputs.takes_standard_output() ? log : out);
}

std::string plan_help(Words /*words*/) {
  return flags_help("plan", kPlanSummary, plan_parameters(), plan_file_parameters()) +
         "\nThe policy takes a comma list, and a size also a range (1MiB:1GiB:x2).\n\nExample:\n"
         "  embcache plan --requests log.tsv --columns user,items --budget 8GiB --html plan.html\n";
}

}  // namespace

Command plan_command() {
  return {"plan", overview_line("plan", kPlanSummary), plan_help, succeeds_or_throws<run_plan>};
}

}  // namespace embcache::bench
