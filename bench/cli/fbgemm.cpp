// embcache fbgemm.
#include <utility>

#include "base/error.h"
#include "base/output.h"
#include "base/text.h"
#include "bench/cli/commands.h"
#include "bench/cli/outputs.h"
#include "bench/fbgemm/subcommand.h"
#include "bench/results/trace_path.h"
#include "bench/suites/suites.h"

namespace embcache::bench {
namespace {

using fbgemm::Phase;
using fbgemm::Subcommand;

std::vector<Subcommand> all_subcommands() {
  return {fbgemm::cache(),
          fbgemm::uvm(),
          fbgemm::nbit_cache(),
          fbgemm::nbit_uvm(),
          fbgemm::nbit_uvm_compare_direct_mapped(),
          fbgemm::group_index_select_2d_bench(),
          fbgemm::linearize_cache_indices(),
          fbgemm::lxu_cache_lookup(),
          fbgemm::lru_cache_populate_byte(),
          fbgemm::lfu_cache_populate_byte()};
}

Subcommand subcommand_in(Words words) {
  std::vector<std::string> names;
  for (Subcommand& subcommand : all_subcommands()) {
    if (!words.empty() && replaced(words[0], '_', '-') == subcommand.name) return subcommand;
    names.push_back(subcommand.name);
  }
  refuse("{}; the subcommands are {}",
         words.empty() ? "fbgemm needs a subcommand" : "unknown subcommand " + in_quotes(words[0]),
         joined(names));
}

// Ours, which go on to every native line.
Parameters added_parameters() {
  Parameter repetitions = repetitions_parameter();
  repetitions.fallback = std::to_string(1);
  return {repetitions,
          seed_parameter(),
          threads_parameter(),
          {"allow_oversubscription", Kind::kSwitch, "",
           "Let managed tables be larger than the GPU's free memory"}};
}

// For these flags FBGEMM takes an empty value as none, and scripts that fill in a template pass
// one.
std::vector<std::string> without_empty_defaults(Words words) {
  const auto may_be_empty = [](std::string_view word) {
    const std::string flag = replaced(word, '_', '-');
    return flag == "--test-name" || flag == "--input-dims" || flag == "--input-strides";
  };
  std::vector<std::string> kept;
  for (const std::string& word : words) {
    if (word.empty() && !kept.empty() && may_be_empty(kept.back())) {
      kept.pop_back();
    } else if (!word.ends_with('=') || !may_be_empty(word.substr(0, word.size() - 1))) {
      kept.push_back(word);
    }
  }
  return kept;
}

Job plan_phase(const Runner& runner, const Subcommand& subcommand, const Phase& phase) {
  fbgemm::PhaseSpec spec;
  Job job;
  try {
    spec = phase.native.spec(runner.warn());
    job = std::visit([&](const auto& one) { return runner.plan(std::vector{one}).at(0); }, spec);
  } catch (const UsageError& error) {
    refuse("{} (phase {})", phase.native.reworded(error.what()), phase.name);
  }
  std::string& name = job.result.name;
  name = fmt::format("fbgemm/{}/{}{}", subcommand.name, phase.name, name.substr(name.find('/')));
  // A plan keeps its weights and requests for as long as it lives, so each action gets its own, and
  // one phase's memory is free before the next starts.
  job.run = [spec](Job& job, Action action, const Run& run) {
    const auto plan = [&](const auto& one) { return plan_jobs(std::vector{one}, run); };
    std::visit(plan, spec).at(0).run(job, action, run);
  };
  return job;
}

void print_native_lines(const std::vector<Phase>& phases, const Arguments& arguments,
                        std::ostream& out) {
  for (const Phase& phase : phases) {
    fbgemm::NativeLine native = phase.native;
    for (const char* name : {"backend", "device"}) {
      if (const auto given = arguments.find(name); given != arguments.end()) {
        native.set(name, given->second.back());
      }
    }
    out << fmt::format("# {}\n{}\n", phase.name, native.text());
  }
  out << std::endl;
}

// Each line names its back end, since a script that scrapes one sees nothing else.
std::string logged_lines(const std::vector<Phase>& phases, const Report& report) {
  std::string text = "\n";
  for (std::size_t i = 0; i < phases.size(); ++i) {
    const Result& result = report.results[i];
    if (!result.error.empty()) continue;
    for (const std::string& line : phases[i].lines(result)) {
      text += fmt::format("[{} back end] {}\n", result.backend, line);
    }
  }
  return text;
}

std::string fbgemm_help(Words words) {
  if (!words.empty() && !words[0].starts_with('-')) {
    const Subcommand subcommand = subcommand_in(words);
    return flags_help(
               "fbgemm " + subcommand.name, subcommand.summary, subcommand.parameters,
               concatenated({added_parameters(), fbgemm_run_parameters(subcommand.trace_url)})) +
           fmt::format(
               "\nEach flag takes one value. To sweep, add lists to the native lines that a run "
               "prints.\n\nExample:\n  embcache fbgemm {} {}\n",
               subcommand.name, subcommand.example);
  }
  std::string text = "FBGEMM's bench command lines, translated to ours.\n\n";
  for (const Subcommand& subcommand : all_subcommands()) {
    text += fmt::format("  {:<32}{}\n", subcommand.name, subcommand.summary);
  }
  return text +
         "\n'embcache fbgemm SUBCOMMAND --help' lists a subcommand's flags.\n"
         "\nExample:\n  embcache fbgemm nbit-cache --num-tables 4 --alpha 1.09 --iters 20\n";
}

bool run_fbgemm(Words words, std::ostream& out, std::ostream& log) {
  const Subcommand subcommand = subcommand_in(words);
  const Parameters parameters = concatenated({subcommand.parameters, added_parameters()});
  const Parameters run_parameters = fbgemm_run_parameters(subcommand.trace_url);
  const Arguments arguments =
      parse_arguments("fbgemm " + subcommand.name, concatenated({parameters, run_parameters}),
                      without_empty_defaults(words.subspan(1)));
  const RunSpec options = sparing_results(run_spec(run_parameters, arguments), warn_on(log));
  const fbgemm::Flags flags(single_values(parameters, arguments), arguments, warn_on(log));
  warn_of_repeats(arguments, "", warn_on(log));
  if (!options.traces) flags.warn_if_given({"trace_url"}, "--export-trace is false");
  const auto [phases, files] = subcommand.translate(flags);

  Runner runner(options, warn_on(log), progress_on(log));
  Outputs outputs = outputs_reading(arguments);
  const RunOutputs results(options, out, log, outputs);
  std::vector<Job> jobs;
  for (const Phase& phase : phases) {
    Job& job = jobs.emplace_back(plan_phase(runner, subcommand, phase));
    if (!options.is_dry && !job.result.error.empty()) {
      refuse("phase {} {}; make it smaller (--dry-run lists every phase's memory)", phase.name,
             job.result.error);
    }
    if (!options.traces) continue;
    job.trace_path = expand_trace_url(
        options.trace_url, {job.result.name, phase.name, replaced(subcommand.name, '-', '_')});
    outputs.claim({"--trace-url", job.trace_path, FileKind::kTrace},
                  "the trace of phase " + phase.name);
  }
  for (const fbgemm::SideFile& file : files) {
    outputs.claim({file.flag, file.path, FileKind::kLog}, "the file of " + file.flag);
  }
  results.prepare(outputs);

  print_native_lines(phases, arguments, results.text());
  const Report report = runner.run(std::move(jobs));
  if (options.is_dry) return results.publish(report);
  const bool has_succeeded = results.publish(report, logged_lines(phases, report));
  for (const fbgemm::SideFile& file : files) {
    if (has_succeeded) {
      write_file(file.path, [&](std::ostream& stream) { file.write(report.results, stream); });
    }
    flags.warn(fmt::format("{} {}", has_succeeded ? "wrote" : "a phase failed, so did not write",
                           file.path));
  }
  return has_succeeded;
}

}  // namespace

Command fbgemm_command() {
  return {"fbgemm", overview_line("fbgemm", "Run one of FBGEMM's bench command lines"), fbgemm_help,
          run_fbgemm};
}

}  // namespace embcache::bench
