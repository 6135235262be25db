#include "python/src/commands.h"

#include <sstream>

#include "base/output.h"
#include "bench/cli/arguments.h"
#include "bench/cli/run_suite.h"
#include "bench/plan/writers.h"
#include "bench/suites/cache_choice.h"
#include "profiling/report/trace_report.h"

namespace embcache::python {

void check_replay_arguments(const bench::Arguments& arguments) {
  for (const bench::Parameter& parameter : bench::replay_suite().parameters) {
    bench::values_of(parameter, arguments);
  }
  bench::CacheChoice::all_in(arguments);
}

void check_plan_arguments(const bench::Arguments& arguments) {
  for (const bench::Parameter& parameter : bench::plan::curve_parameters()) {
    bench::values_of(parameter, arguments);
  }
  const bench::Config config = bench::single_values(bench::plan::single_parameters(), arguments);
  const bench::plan::Link link = bench::plan::link_from(config.text("link"));
  if (!arguments.contains("html")) return;
  Outputs outputs;
  if (link.is_from_file) outputs.protect(link.name, "the results that --link reads");
  outputs.claim({"--html", arguments.at("html").back(), FileKind::kPage}, "the page");
  outputs.prepare();
}

std::string replay_json(BatchSpool& spool, const bench::Arguments& arguments, const Poll& poll) {
  const bench::RequestLog log = spool.take_log(poll);
  const bench::Suite suite = bench::replay_suite(&log);
  std::ostringstream json;
  std::ostringstream progress;
  bench::run_sweeps({{suite, arguments}},
                    bench::run_options(bench::run_parameters(suite), {{"json", {"-"}}}), json,
                    progress);
  return json.str();
}

std::string plan_json(BatchSpool& spool, const bench::Arguments& arguments, const Poll& poll) {
  const bench::RequestLog log = spool.take_log(poll);
  const bench::Config config = bench::single_values(bench::plan::single_parameters(), arguments);
  const auto on_message = [&](const std::string& /*message*/) { poll(); };
  const bench::plan::Plan plan = bench::plan::make_plan(
      arguments, config, bench::plan::link_from(config.text("link")), on_message, on_message, &log);
  if (arguments.contains("html")) {
    write_file(arguments.at("html").back(),
               [&](std::ostream& page) { bench::plan::write_plan_html(plan, page); });
  }
  std::ostringstream json;
  bench::plan::write_plan_json(plan, json);
  return json.str();
}

std::string trace_analysis_json(const std::string& path) {
  const profiling::analysis::Analysis analysis = profiling::analysis::analyze_file(path);
  std::ostringstream json;
  profiling::write_reports_json({profiling::analysis_report(analysis)}, "traces", json);
  return json.str();
}

}  // namespace embcache::python
