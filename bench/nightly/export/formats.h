// Results in the formats that other tools read. docs/dashboards.md describes each.
#pragma once

#include <ostream>
#include <span>
#include <string_view>

#include "bench/results/result.h"

namespace embcache::bench {

struct ExportFormat {
  enum class Holds { kTimes, kMeasures, kEveryResult };

  std::string_view name;
  std::string_view short_name;
  Holds holds;
  // Every result must be one that the format can hold.
  void (*write)(const Report&, std::ostream&);

  // A failed result is no measure: its time, if it has one, would chart as a change of speed.
  bool can_hold(const Result& result) const;
};

std::span<const ExportFormat> export_formats();

void write_google_benchmark(const Report& report, std::ostream& out);
void write_github_action_benchmark(const Report& report, std::ostream& out);
void write_bencher(const Report& report, std::ostream& out);
void write_pytorch_v3(const Report& report, std::ostream& out);
void write_results_csv(const Report& report, std::ostream& out);

}  // namespace embcache::bench
