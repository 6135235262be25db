#include "bench/cli/cli.h"

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "base/text.h"
#include "bench/cli/arguments.h"
#include "bench/cli/run_compare.h"
#include "bench/cli/run_dashboard.h"
#include "bench/cli/run_doctor.h"
#include "bench/cli/run_export.h"
#include "bench/cli/run_fbgemm.h"
#include "bench/cli/run_history.h"
#include "bench/cli/run_merge.h"
#include "bench/cli/run_plan.h"
#include "bench/cli/run_policies.h"
#include "bench/cli/run_suite.h"
#include "bench/cli/run_suite_file.h"
#include "bench/cli/run_trace.h"
#include "bench/cli/run_workload.h"
#include "bench/suites/parameters.h"
#include "bench/version.h"

namespace embcache::bench {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2 };

using CommandWords = std::span<const std::string>;

// One that is not a Suite, and reads the words after its name itself.
struct OwnCommand {
  std::string_view name;
  std::string (*overview)();
  std::string (*help)(CommandWords);
  bool (*run)(CommandWords, std::ostream& out, std::ostream& log);
};

template <std::string (*kHelp)()>
std::string whatever_follows(CommandWords /*words*/) {
  return kHelp();
}

template <void (*kRun)(CommandWords, std::ostream&, std::ostream&)>
bool succeeds_or_throws(CommandWords words, std::ostream& out, std::ostream& log) {
  kRun(words, out, log);
  return true;
}

// In the order of the overview.
constexpr std::array<OwnCommand, 12> kOwnCommands = {{
    {"plan", plan_overview, whatever_follows<plan_help>, succeeds_or_throws<run_plan>},
    {"policies", policies_overview, whatever_follows<policies_help>,
     succeeds_or_throws<run_policies>},
    {"workload", workload_overview, workload_help, succeeds_or_throws<run_workload>},
    {"trace", trace_overview, trace_help, succeeds_or_throws<run_trace>},
    {"suite", suite_file_overview, whatever_follows<suite_file_help>, run_suite_file},
    {"merge", merge_overview, whatever_follows<merge_help>, run_merge},
    {"compare", compare_overview, whatever_follows<compare_help>, run_compare},
    {"export", export_overview, export_help, succeeds_or_throws<run_export>},
    {"history", history_overview, history_help, succeeds_or_throws<run_history>},
    {"dashboard", dashboard_overview, dashboard_help, succeeds_or_throws<run_dashboard>},
    {"fbgemm", fbgemm_overview, fbgemm_help, run_fbgemm},
    {"doctor", doctor_overview, whatever_follows<doctor_help>, succeeds_or_throws<run_doctor>},
}};

std::string overview() {
  std::string text = "Benchmarks and exact counters for embedding caches.\n\n";
  for (const Suite& suite : all_suites()) text += overview_line(suite.command, suite.summary);
  for (const OwnCommand& command : kOwnCommands) text += command.overview();
  return text +
         "\n'embcache COMMAND --help' lists a command's flags, and --version names this build.\n"
         "\nExample:\n  embcache bench sparse_ops --iters 20 --kineto\n";
}

ExitStatus dispatch(std::span<const std::string> words, std::ostream& out, std::ostream& log) {
  const bool wants_help = std::ranges::any_of(
      words, [](const std::string& word) { return word == "--help" || word == "-h"; });
  if (words.size() == 1 && words[0] == "--version") {
    out << fmt::format("embcache {} {}\n", version(), git_commit());
    return kDone;
  }
  for (const OwnCommand& command : kOwnCommands) {
    if (words.empty() || words[0] != command.name) continue;
    if (!wants_help) return command.run(words.subspan(1), out, log) ? kDone : kFailed;
    out << command.help(words.subspan(1));
    return kDone;
  }
  if (const std::optional<Suite> suite = suite_named(words)) {
    if (wants_help) {
      out << help_text(*suite, run_parameters(*suite));
      return kDone;
    }
    const Arguments arguments =
        parse_arguments(suite->command, concatenated({suite->parameters, run_parameters(*suite)}),
                        words.subspan(split(suite->command, ' ').size()));
    const RunOptions options = run_options(run_parameters(*suite), arguments);
    return run_sweeps({{*suite, arguments}}, options, out, log) ? kDone : kFailed;
  }
  if (wants_help || words.empty()) {
    (wants_help ? out : log) << overview();
    return wants_help ? kDone : kBadUsage;
  }
  std::vector<std::string> commands;
  for (const Suite& suite : all_suites()) commands.push_back(suite.command);
  for (const OwnCommand& command : kOwnCommands) commands.emplace_back(command.name);
  const std::string given =
      words[0] == "bench" && words.size() > 1 ? "bench " + words[1] : words[0];
  refuse("unknown command {}; the commands are {}", in_quotes(given), joined(commands));
}

}  // namespace

int run_cli(std::span<const std::string> words, std::ostream& out, std::ostream& log) {
  const auto fail = [&](ExitStatus status, const char* cause) {
    log << "embcache: error: " << cause << '\n';
    return status;
  };
  try {
    const ExitStatus status = dispatch(words, out, log);
    return out.flush() ? status : fail(kFailed, "cannot write to standard output");
  } catch (const UsageError& error) {
    return fail(kBadUsage, error.what());
  } catch (const std::bad_alloc&) {
    // A configuration's own failures are caught where it runs, so this came from reading the input.
    return fail(kBadUsage, "the input is too large for this machine's memory");
  } catch (const std::exception& error) {
    return fail(kFailed, error.what());
  }
}

}  // namespace embcache::bench
