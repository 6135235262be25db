#include "bench/cli/run_suite_file.h"

#include <algorithm>

#include "base/error.h"
#include "bench/cli/arguments.h"
#include "bench/cli/runner.h"
#include "bench/cli/suite_file.h"
#include "bench/suites/parameters.h"

namespace embcache::bench {
namespace {

constexpr const char* kSuiteFileSummary = "Run the sweeps that a suite file names, as one";

Parameters overriding_parameters() {
  Parameters parameters = {repetitions_parameter(), seed_parameter(), threads_parameter()};
  for (Parameter& parameter : parameters) {
    parameter.fallback.clear();
    parameter.help += ", in every sweep that takes it";
  }
  return parameters;
}

}  // namespace

bool run_suite_file(std::span<const std::string> words, std::ostream& out, std::ostream& log) {
  const Parameters of_the_run = run_parameters(cache_suite());
  const auto [files, arguments] =
      parse_files_and_flags("suite", concatenated({overriding_parameters(), of_the_run}), words);
  if (files.size() != 1) refuse("suite takes one suite file, not {}", files.size());
  warn_of_repeats(arguments, "", warn_on(log));
  const RunOptions options = run_options(of_the_run, arguments);

  std::vector<SweepRequest> sweeps = read_suite_file(files[0]);
  for (const Parameter& parameter : overriding_parameters()) {
    const auto given = arguments.find(parameter.name);
    if (given == arguments.end()) continue;
    for (SweepRequest& sweep : sweeps) {
      if (std::ranges::count(sweep.suite.parameters, parameter.name, &Parameter::name) > 0) {
        sweep.arguments[parameter.name] = {given->second.back()};
      }
    }
  }
  return run_sweeps(sweeps, options, out, log, files[0]);
}

std::string suite_file_help() {
  return flags_help("suite FILE", kSuiteFileSummary, overriding_parameters(),
                    run_parameters(cache_suite())) +
         R"(
The file is JSON, with each flag under its name:
  {"sweeps": [{"name": "sizes", "command": "bench cache",
               "flags": {"policy": ["direct", "lru"], "cache-load-factor": "0.05:0.2:x2"}}]}

Example:
  embcache suite examples/nightly.json --shard 1/2 --json shard-1.json --resume
)";
}

std::string suite_file_overview() { return overview_line("suite", kSuiteFileSummary); }

}  // namespace embcache::bench
