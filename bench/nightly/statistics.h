// Whether two sets of times differ, and where a series of them changes level. docs/nightly.md and
// docs/dashboards.md give the methods and their errors.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace embcache::bench {

// Two-sided. Exact, ties included, up to 50 samples in all, and from the normal curve above that.
double mann_whitney_p(std::span<const double> a, std::span<const double> b);

// Each p-value's q-value: the lowest false discovery rate at which it counts.
std::vector<double> benjamini_hochberg(std::span<const double> p_values);

// A stretch of the series, and its median.
struct TimeLevel {
  std::size_t begin = 0;
  std::size_t end = 0;
  double time = 0;
};

// A step counts as confirmed once this many runs show it. Fewer that end again are outliers.
inline constexpr std::size_t kRunsToConfirm = 3;

// The levels cover the series, in order. `times` are above 0. `noise` is a typical run's own
// Timing::noise(), which stands in for the night-to-night noise while there are few nights.
std::vector<TimeLevel> find_levels(std::span<const double> times, double noise);

}  // namespace embcache::bench
