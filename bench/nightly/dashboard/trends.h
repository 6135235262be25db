// Runs, regrouped into series whose points can be compared. They point into the runs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "bench/nightly/dashboard/steps.h"
#include "bench/nightly/history/run_summary.h"

namespace embcache::bench {

struct TrendPoint {
  std::size_t run = 0;  // Its index.
  const ResultSummary* result = nullptr;
  const Context* context = nullptr;
};

// The results of one workload under one set of settings. All have a time, or none has.
struct TrendLine {
  std::vector<TrendPoint> points;
  std::vector<TimeLevel> levels;
};

// One configuration on one machine.
struct Trend {
  std::string name;
  std::string machine;
  std::vector<TrendLine> lines;
  std::vector<TrendPoint> points;  // Of every line, and the failures.
};

// In the order in which they first appear.
std::vector<Trend> trends_of(std::span<const RunSummary> runs);

struct SetupDifference {
  std::string text;  // Such as "threads 2 → 4". Empty where the two can be compared.
  bool affects_counters = false;
};

SetupDifference setup_difference(const TrendPoint& from, const TrendPoint& to);

}  // namespace embcache::bench
