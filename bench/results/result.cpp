#include "bench/results/result.h"

#include <algorithm>

namespace embcache::bench {

double Timing::median() const {
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

std::optional<double> hit_rate(const Traffic& traffic) {
  if (traffic.lookups == 0) return std::nullopt;
  return static_cast<double>(traffic.hits) / static_cast<double>(traffic.lookups);
}

std::optional<double> miss_rate(const Result& result) {
  if (!result.counters || result.counters->traffic.lookups == 0) return std::nullopt;
  const Traffic& traffic = result.counters->traffic;
  return static_cast<double>(traffic.misses) / static_cast<double>(traffic.lookups);
}

}  // namespace embcache::bench
