// A plan, and how one is made from a spec. docs/plan.md describes each field as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/plan/link.h"
#include "bench/plan/recommend.h"
#include "bench/spec/commands.h"
#include "bench/spec/config.h"
#include "bench/workload/request_log.h"

namespace embcache::bench::plan {

struct Curve {
  std::string policy;  // Empty for an optimum, which has no footprints either.
  int ways = 0;
  std::vector<Point> points;  // By rising size.
};

struct TableSummary {
  std::string name;  // Empty where the requests give none.
  std::int64_t lookups = 0;
  std::int64_t distinct_rows = 0;
};

struct Plan {
  Config config;
  bool lists_placements = false;  // In its spec.
  TablesOptions tables;
  std::vector<TableSummary> summaries;
  // These three leave out the warm-up, and the last two the tables that are not cached.
  std::int64_t batches = 0;
  std::int64_t lookups = 0;
  std::int64_t cold_lookups = 0;
  std::int64_t distinct_rows = 0;
  Link link;
  std::vector<Curve> curves;
  std::vector<Curve> optima;
  Goal goal;
  std::optional<Recommendation> recommendation;
  std::optional<Recommendation> for_fbgemm;  // Among its policies, and by its footprint.

  double hit_rate(const Cost& cost) const { return hit_rate_of(cost.total.misses(), lookups); }
  double link_us_per_batch(const Cost& cost) const;

  // Over the same sets as `setup`, which is on a curve.
  const Cost& optimum_for(const Setup& setup) const;

  // The shortest that gives the setup's sets by FBGEMM's rule, or slots over rows above 1.
  double load_factor(const Setup& setup) const;

  // The flags that give `embcache replay` or `bench cache` the setup.
  std::string flags_for(const Setup& setup) const;
};

// `link` is link_from(spec.link), and `callers_log` is as for Requests. Throws UsageError for bad
// input.
Plan make_plan(const PlanSpec& spec, const Link& link, const Warn& warn, const Progress& progress,
               const RequestLog* callers_log = nullptr);

}  // namespace embcache::bench::plan
