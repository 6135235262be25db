// A plan, and how one is made from the flags. docs/plan.md describes each field as JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/plan/link.h"
#include "bench/plan/recommend.h"
#include "bench/sweep/parameter.h"
#include "bench/workload/request_log.h"

namespace embcache::bench::plan {

struct Curve {
  std::string policy;  // Empty for an optimum, which has no bills either.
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
  std::optional<Recommendation> for_fbgemm;  // Among its policies, and by its bill.

  double hit_rate(const Cost& cost) const { return hit_rate_of(cost.total.misses(), lookups); }
  double link_us_per_batch(const Cost& cost) const;

  // Over the same sets as `setup`, which is on a curve.
  const Cost& optimum_for(const Setup& setup) const;

  // The shortest that gives the setup's sets by FBGEMM's rule, or slots over rows above 1.
  double load_factor(const Setup& setup) const;

  // The flags that give `embcache replay` or `bench cache` the setup.
  std::string flags_for(const Setup& setup) const;
};

// The policies and the sizes, which take lists.
Parameters curve_parameters();

// The requests, the tables and the goal, which take one value each.
Parameters single_parameters();

// `config` holds the values of single_parameters(). Throws UsageError for bad flags or input.
// `given` is as for Requests.
Plan make_plan(const Arguments& arguments, Config config, const Link& link, const Warn& warn,
               const Progress& progress, const RequestLog* given = nullptr);

}  // namespace embcache::bench::plan
