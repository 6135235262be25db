// Where a series of nightly times changes level. docs/dashboards.md gives the method and its
// errors.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace embcache::bench {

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
