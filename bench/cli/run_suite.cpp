#include "bench/cli/run_suite.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "bench/cli/arguments.h"
#include "bench/cli/checkpoint.h"
#include "bench/cli/outputs.h"
#include "bench/cli/runner.h"
#include "bench/results/trace_path.h"
#include "bench/sweep/sweep.h"
#include "profiling/report/tracelens.h"

namespace embcache::bench {
namespace {

void refuse_oversized(const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    const Config& config = job.result.config;
    if (job.result.error.empty()) continue;
    const bool is_all_on_device = config.has("baseline") && config.text("baseline") == "device" &&
                                  job.result.memory.device_bytes > 0;
    refuse("{} {}; {}", job.result.name, job.result.error,
           is_all_on_device ? "--baseline host leaves it out"
                            : "make it smaller (--dry-run lists every configuration's memory)");
  }
}

void assign_trace(Job& job, const RunOptions& options, Outputs& outputs) {
  const Result& result = job.result;
  if (options.traced_batches.first >= result.config.integer("iters")) {
    refuse("--trace-batches starts at batch {}, but the last of {} is {}",
           options.traced_batches.first, result.name, result.config.integer("iters") - 1);
  }
  const bool has_url = !options.trace_url.empty();
  const bool is_backward = result.config.has("phase") && result.config.text("phase") == "backward";
  job.trace_path =
      has_url ? expand_trace_url(options.trace_url, {result.name, is_backward ? "bwd" : "fwd"})
              : (std::filesystem::path(options.trace_dir) /
                 (flat_name(result.name) + (options.compresses_traces ? ".json.gz" : ".json")))
                    .string();
  outputs.claim({has_url ? "--trace-url" : "--trace-dir", job.trace_path, FileKind::kTrace},
                "the trace of " + result.name);
}

template <typename Step>
void in_sweep(const SweepRequest& sweep, const Step& step) {
  try {
    step();
  } catch (const UsageError& error) {
    if (sweep.name.empty()) throw;
    refuse("sweep {}: {}", in_quotes(sweep.name), error.what());
  }
}

}  // namespace

bool run_sweeps(const std::vector<SweepRequest>& sweeps, const RunOptions& options,
                std::ostream& out, std::ostream& log, const std::string& suite_file) {
  // A mistyped value is reported before anything else is said or read.
  for (const SweepRequest& sweep : sweeps) {
    in_sweep(sweep, [&] {
      for (const Parameter& parameter : sweep.suite.parameters)
        values_of(parameter, sweep.arguments);
    });
    warn_of_repeats(sweep.arguments, "; a list has commas", warn_on(log));
  }
  Runner runner(options, out, log);

  std::vector<Job> jobs;
  Arguments inputs = {{"requests", {}}};
  for (const SweepRequest& sweep : sweeps) {
    in_sweep(sweep, [&] {
      for (Job& job : runner.plan(sweep.suite, sweep.arguments)) {
        job.sweep = sweep.name;
        if (!sweep.name.empty()) job.result.name.insert(0, sweep.name + "/");
        jobs.push_back(std::move(job));
      }
    });
    if (const auto files = sweep.arguments.find("requests"); files != sweep.arguments.end()) {
      std::ranges::copy(files->second, std::back_inserter(inputs["requests"]));
    }
  }
  check_sweep_size(jobs.size());
  Outputs outputs = outputs_reading(inputs);
  if (!suite_file.empty()) outputs.protect(suite_file, "the suite file");
  const Output json = claim_results(options, out, outputs);
  // Before the shard is taken, since the shards may share a folder.
  for (Job& job : jobs) {
    if (options.traces && job.is_timed) assign_trace(job, options, outputs);
  }
  std::optional<SweepPart> part = take_shard(jobs, options);
  if (!options.is_dry) refuse_oversized(jobs);
  options.is_dry ? json.prepare() : outputs.prepare();
  const Report report = runner.run(std::move(jobs), std::move(part));
  const bool has_succeeded = runner.publish(report);
  // Last, so that nothing it does can cost a result.
  if (options.runs_tracelens) {
    std::vector<std::string> traces;
    for (const Result& result : report.results) {
      if (!result.trace.empty()) traces.push_back(result.trace);
    }
    profiling::run_tracelens(traces, report.context.gpu.has_value(), runner.text(), warn_on(log));
  }
  return has_succeeded;
}

}  // namespace embcache::bench
