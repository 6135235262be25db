#include "bench/results/result.h"

#include <algorithm>
#include <cmath>

namespace embcache::bench {

double Timing::median() const {
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

// A box plot's notch (McGill, Tukey and Larsen, 1978).
std::optional<double> Timing::noise() const {
  constexpr std::size_t kFewest = 4;
  constexpr double kNotch = 1.58;
  if (samples.size() < kFewest || median() <= 0) return std::nullopt;
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  const auto quantile = [&](double share) {
    const double rank = share * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(rank);
    return std::lerp(sorted[below], sorted[below + 1], rank - std::floor(rank));
  };
  return kNotch * (quantile(0.75) - quantile(0.25)) / std::sqrt(sorted.size()) / median();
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
