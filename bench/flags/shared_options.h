// The options that several commands have.
#pragma once

#include "bench/flags/option.h"
#include "bench/spec/commands.h"

namespace embcache::bench {

inline Option<CaseSpec> threads_option() {
  return option("threads", &CaseSpec::threads, "CPU threads", 1, kMaxThreads);
}

template <typename Spec>
Option<Spec> seed_option() {
  return option("seed", &Spec::seed, "Seeds requests and weights");
}

inline constexpr Names<bool, 2> kIndexTypes = {{{{"int32", false}, {"int64", true}}}};

template <typename Spec>
Option<Spec> index_type_option() {
  return choice("index_type", &Spec::has_int64_indices, kIndexTypes, "The type of the indices");
}

inline Options<TimingSpec> timing_options() {
  return {
      option("repetitions", &TimingSpec::repetitions, "Timed passes over the same batches", 1, 1e6),
      in_bytes(option("flush_bytes", &TimingSpec::flush_bytes,
                      "Overwritten before each batch (default: twice a GPU's L2, and 0 on the CPU)",
                      0, 0x1p40)),
      option("launch_gaps", &TimingSpec::launch_gaps,
             "Leave the host's launch gaps in a GPU's times")};
}

// They come first in a command's list, so that a sweep builds each workload once.
Options<RequestSpec> request_options(const char* warmup_help);

// Throws UsageError for a flag of the generator with files, and the other way round.
void check_request_flags(const Arguments& arguments);

// What a sweep leaves to do at each point: the preset, and the lists. `tables` may be null.
void complete_requests(const Arguments& arguments, RequestSpec& requests, TablesSpec* tables);

template <typename Spec>
Config workload_config(const Options<Spec>& options, const Spec& spec) {
  Config config;
  write_config(options, spec, config);
  // A sweep's id is a hash of its configs, so the order of the keys is part of the format.
  for (const std::string& name : spec.requests.filled_by_preset) {
    if (!config.has(name)) continue;
    Value value = config.at(name);
    config.erase(name);
    config.set(name, std::move(value));
  }
  return config;
}

}  // namespace embcache::bench
