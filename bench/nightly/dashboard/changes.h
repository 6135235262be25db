// What changed along each trend, and why.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/nightly/dashboard/trends.h"

namespace embcache::bench {

struct TrendChange {
  // From the worst.
  enum class Kind {
    kFailed,
    kMoreMisses,
    kCounters,
    kSlower,
    kFewerMisses,
    kFaster,
    kBetterCounters,
    kRecovered,
    kBreak
  };

  Kind kind;
  std::size_t trend = 0;  // Its index.
  TrendPoint before;      // Without a result where the trend's first run failed.
  TrendPoint after;
  std::optional<double> time_ratio;  // Of the new level to the old, where the time stepped.
  std::optional<double> miss_ratio;  // Infinite if there were no misses before.
  bool is_confirmed = true;
  std::vector<std::string> causes;  // The first is the main one.
};

// The newest run's first, and within a run the worst.
std::vector<TrendChange> changes_in(std::span<const Trend> trends);

}  // namespace embcache::bench
