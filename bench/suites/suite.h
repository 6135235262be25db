#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/measure/machine.h"
#include "bench/measure/sampler.h"
#include "bench/results/result.h"
#include "bench/sweep/parameter.h"
#include "bench/workload/request_log.h"
#include "profiling/record/device_tracer.h"

namespace embcache::bench {

// Measured batches, from 0. It may reach past the last.
struct BatchRange {
  std::int64_t first = 0;
  std::int64_t last = INT64_MAX;
};

// What the configurations of one run share.
struct Run {
  Machine machine;
  Warn warn;
  BatchRange traced_batches;
  StoppingRule stopping;
  std::unique_ptr<profiling::DeviceTracer> device_tracer;
};

// Every configuration is measured before any is traced: CUPTI stays attached once it has been on,
// and is reported to slow launches for the rest of the process. So on a GPU, the passes that
// traced ones are compared with have a round of their own between the two.
enum class Round { kMeasure, kTimeUntraced, kTrace };

// One configuration, checked and billed, with nothing large allocated yet.
struct Job {
  Result result;           // The name, the config and the memory.
  std::string trace_path;  // Empty for no trace. One that ends in .gz is compressed.
  // Fills in the rest of the result, and keeps what it has so far if it throws.
  std::function<void(Job&, Round, const Run&)> run;
  // Frees what the jobs of its sweep share between runs, if anything.
  std::function<void()> release_inputs;
  bool is_timed = false;
  std::string sweep;  // Its sweep's name in a suite file.
  // With this, `run` takes one turn of the repetitions, and is called while `sampler` is left set.
  bool takes_turns = false;
  std::optional<Sampler> sampler;
  std::optional<double> untraced_seconds;  // From kTimeUntraced.
};

struct Suite {
  std::string command;
  std::string summary;
  std::string example;
  bool is_timed;  // It takes a back end, and can be traced.
  Parameters parameters;
  // Throws UsageError for anything that can be known to fail.
  std::function<std::vector<Job>(const Arguments&, const Run&)> plan;
};

// Throws UsageError, as "<flag> <why>", if the user gave one of these and no job's config has it.
void refuse_unused(const Arguments& arguments, const std::vector<Job>& jobs,
                   std::initializer_list<std::string_view> names, std::string_view why);

Suite cache_suite();
Suite stages_suite();
Suite sparse_ops_suite();
Suite replay_suite(const RequestLog* given = nullptr);  // As for Requests.
std::vector<Suite> all_suites();

// The one that the words start with, as in {"bench", "cache", ...}.
std::optional<Suite> suite_named(std::span<const std::string> words);

}  // namespace embcache::bench
