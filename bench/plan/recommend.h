// From a budget or a target to a setup. docs/plan.md describes the search.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "bench/plan/footprint.h"
#include "bench/plan/replayer.h"

namespace embcache::bench::plan {

// With a hit rate, the least HBM that reaches it. Otherwise the fewest host bytes.
struct Goal {
  std::optional<std::size_t> budget;
  std::optional<double> hit_rate;
  bool caps_staging = true;  // At a share of the HBM, as under --cache-bytes.
};

// A setup that has been replayed, with its memory footprint.
struct Point {
  Setup setup;
  Cost cost;
  Footprint footprint;
  std::size_t table_bytes = 0;  // Of the weights in HBM.

  std::size_t hbm_bytes() const { return footprint.memory.total() + table_bytes; }
};

struct Recommendation {
  bool meets_goal = false;
  // Exact. Where the target is out of reach it is the nearest, and empty where nothing fits.
  std::optional<Point> point;
  std::size_t least_bytes = 0;  // Of any setup.
};

// Empty for a cache that cannot be had.
using Sizer = std::optional<Footprint> (*)(const TablesOptions&, const CacheOptions&);

// Chooses among the policies of `curves`, which are points with every table cached.
Recommendation recommend(const Goal& goal, const std::vector<Point>& curves, Sizer sizer,
                         Replayer& replayer);

// Lookups of tables that are kept in HBM count as hits.
inline double hit_rate_of(std::int64_t misses, std::int64_t lookups) {
  return static_cast<double>(lookups - misses) / static_cast<double>(lookups);
}

}  // namespace embcache::bench::plan
