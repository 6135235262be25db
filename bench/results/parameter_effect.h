// What a parameter of a configuration can change, and so what is comparable across its values.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace embcache::bench {

enum class ParameterEffect { kNone, kTimes, kTimesAndCounters };

inline ParameterEffect effect_of_parameter(std::string_view name) {
  // The workload's hash stands for the request files.
  constexpr std::array kIdle = {"allow_oversubscription", "repetitions", "requests"};
  constexpr std::array kTiming = {"counters",    "dense_mflop",        "flush_bytes",
                                  "graph",       "index_type",         "launch_gaps",
                                  "num_warmups", "prefetch_algorithm", "threads"};
  if (std::ranges::count(kIdle, name) > 0) return ParameterEffect::kNone;
  return std::ranges::count(kTiming, name) > 0 ? ParameterEffect::kTimes
                                               : ParameterEffect::kTimesAndCounters;
}

}  // namespace embcache::bench
