// The commands. cli.cpp has their table.
#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "bench/flags/specs.h"
#include "bench/run/runner.h"

namespace embcache::bench {

// Those after the command's name.
using Words = std::span<const std::string>;

// A command whose flags make a sweep of specs.
struct Suite {
  enum class Measure { kTimes, kCounts };  // Times take a back end, and can be traced.

  template <typename Spec>
  Suite(Measure measure, Parameters parameters,
        std::vector<Spec> (*read)(const Arguments&, const Warn&))
      : is_timed(measure == Measure::kTimes),
        parameters(std::move(parameters)),
        plan([read](const Arguments& arguments, const Runner& runner) {
          return runner.plan(read(arguments, runner.warn()));
        }) {}

  bool is_timed;
  Parameters parameters;
  std::function<std::vector<Job>(const Arguments&, const Runner&)> plan;
};

struct Command {
  std::string name;
  std::string overview;  // Its lines in `embcache --help`.
  std::function<std::string(Words)> help;
  // Results go to `out` and progress to `log`. False if what it ran or compared failed.
  std::function<bool(Words, std::ostream& out, std::ostream& log)> run;
  std::optional<Suite> suite = {};
};

template <void (*kRun)(Words, std::ostream&, std::ostream&)>
bool succeeds_or_throws(Words words, std::ostream& out, std::ostream& log) {
  kRun(words, out, log);
  return true;
}

Command sweep_command(const std::string& name, const std::string& summary,
                      const std::string& example, const Suite& suite);

// In the order of the overview.
std::vector<Command> all_commands();

// The one that the words start with, as in {"bench", "cache", ...}.
std::optional<Command> command_named(std::span<const std::string> words);

struct SweepRequest {
  Suite suite;
  Arguments arguments;
  std::string name;  // From a suite file. It goes before each configuration's.
};

// Plans every configuration, refuses what cannot work, runs the rest and reports.
bool run_sweeps(const std::vector<SweepRequest>& sweeps, RunSpec options, std::ostream& out,
                std::ostream& log, const std::string& suite_file = "");

}  // namespace embcache::bench
