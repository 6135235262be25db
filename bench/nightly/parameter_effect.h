// What a parameter of a configuration can change, and so what is comparable across its values.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "bench/sweep/config.h"

namespace embcache::bench {

enum class ParameterEffect { kNone, kTimes, kTimesAndCounters };

inline ParameterEffect effect_of_parameter(std::string_view name, const Config& config) {
  // The workload's hash stands for the request files. The size that was asked for is in the name,
  // and the rest is what the build made of it.
  constexpr std::array kIdle = {"allow_oversubscription", "cache_load_factor", "cache_sets",
                                "repetitions", "requests"};
  constexpr std::array kTiming = {
      "copy_blocks", "counters",    "dense_mflop", "flush_bytes",        "graph",
      "index_type",  "launch_gaps", "num_warmups", "prefetch_algorithm", "threads"};
  const bool is_derived = name == "staging_bytes" && config.has("cache_bytes");
  if (is_derived || std::ranges::count(kIdle, name) > 0) return ParameterEffect::kNone;
  return std::ranges::count(kTiming, name) > 0 ? ParameterEffect::kTimes
                                               : ParameterEffect::kTimesAndCounters;
}

// Whether a parameter that only one of two results has sets them apart. Another build may simply
// not have known it.
inline bool absence_counts(std::string_view name, bool is_same_build) {
  return is_same_build || name == "launch_gaps";
}

}  // namespace embcache::bench
