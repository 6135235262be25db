// embcache trace.
#include <fmt/core.h>

#include <limits>

#include "base/error.h"
#include "base/output.h"
#include "base/text.h"
#include "bench/cli/commands.h"
#include "bench/cli/outputs.h"
#include "profiling/report/trace_report.h"

namespace embcache::bench {
namespace {

constexpr const char* kAnalyzeSummary = "Show where the time went in Kineto traces";
constexpr const char* kDiffSummary = "Show which kernels and operations differ in two traces";

Parameters trace_parameters() {
  return with_idle_flags(
      {{"top", Kind::kInteger, "10", "Rows shown of each table; 0 is all. Files get every row"},
       {"name_width", Kind::kInteger, "60", "Characters shown of a name; 0 is all"},
       {"json", Kind::kText, "", "Write JSON to this file; - is standard output"},
       {"csv", Kind::kText, "", "Write CSV to this file; - is standard output"},
       {"xlsx", Kind::kText, "", "Write a workbook to this file"}});
}

std::size_t limit_in(const Config& config, const char* name) {
  return config.integer(name) > 0 ? config.integer(name) : std::numeric_limits<std::size_t>::max();
}

void run_trace(Words words, std::ostream& out, std::ostream& log) {
  if (words.empty() || (words[0] != "analyze" && words[0] != "diff")) {
    refuse("unknown command {}; say 'trace analyze FILE...' or 'trace diff A B'",
           in_quotes(words.empty() ? "trace" : "trace " + words[0]));
  }
  const bool is_diff = words[0] == "diff";
  const auto [files, arguments] =
      parse_files_and_flags("trace " + words[0], trace_parameters(), words.subspan(1));
  const Config config = single_values(trace_parameters(), arguments);
  const Warn warn = warn_on(log);
  warn_of_repeats(arguments, "", warn);
  if (is_diff && files.size() != 2) refuse("trace diff takes two files, not {}", files.size());
  if (files.empty()) refuse("trace analyze needs a file: embcache trace analyze FILE...");
  Outputs outputs;
  for (const std::string& file : files) outputs.protect(file, "a trace to read");
  const Output json = outputs.claim(output_in(config, "json", out), "the json output");
  const Output csv = outputs.claim(output_in(config, "csv", out), "the csv output");
  const Output xlsx = output_in(config, "xlsx", out, FileKind::kWorkbook);
  if (xlsx.is_standard_output()) refuse("--xlsx needs a file, not standard output");
  outputs.claim(xlsx, "the xlsx output");
  outputs.prepare();
  const bool takes_out = outputs.takes_standard_output();

  std::vector<profiling::analysis::Analysis> traces;
  traces.reserve(files.size());
  for (const std::string& file : files) traces.push_back(profiling::analysis::analyze_file(file));
  std::vector<profiling::TraceReport> reports;
  if (is_diff) reports.push_back(profiling::diff_report(traces[0], traces[1]));
  for (const auto& trace : traces) {
    if (!is_diff) reports.push_back(profiling::analysis_report(trace));
    if (!takes_out) continue;
    for (const std::string& text : trace.warnings) warn(fmt::format("{}: {}", trace.file, text));
  }

  json.write(
      [&](std::ostream& to) { write_reports_json(reports, is_diff ? "diffs" : "traces", to); });
  csv.write([&](std::ostream& to) { write_reports_csv(reports, to); });
  xlsx.write([&](std::ostream& to) { write_reports_xlsx(reports, to); });
  if (!takes_out) {
    write_reports_text(reports, {limit_in(config, "top"), limit_in(config, "name_width")}, out);
  }
}

std::string trace_overview() {
  return overview_line("trace analyze", kAnalyzeSummary) +
         overview_line("trace diff", kDiffSummary);
}

std::string trace_help(Words words) {
  if (!words.empty() && words[0] == "analyze") {
    return flags_help("trace analyze FILE...", kAnalyzeSummary, {}, trace_parameters()) +
           "\nExample:\n  embcache trace analyze traces/*.json --xlsx report.xlsx\n";
  }
  if (!words.empty() && words[0] == "diff") {
    return flags_help("trace diff A B", kDiffSummary, {}, trace_parameters()) +
           "\nExample:\n  embcache trace diff before.json.gz after.json.gz\n";
  }
  return trace_overview() + "\nExample:\n  embcache trace analyze traces/*.json\n";
}

}  // namespace

Command trace_command() {
  return {"trace", trace_overview(), trace_help, succeeds_or_throws<run_trace>};
}

}  // namespace embcache::bench
