// Results in the formats that other tools read. docs/dashboards.md describes each.
#pragma once

#include <ostream>
#include <span>
#include <string_view>

#include "bench/results/result.h"

namespace embcache::bench {

// Every result must be one that the format can hold.
using ExportWriter = void(const Report&, std::ostream&);

struct ExportFormat {
  enum class Holds { kTimes, kMeasures, kEveryResult };

  std::string_view name;
  std::string_view short_name;
  Holds holds;
  ExportWriter* write;

  // A failed result is no measure: its time, if it has one, would chart as a change of speed.
  bool can_hold(const Result& result) const;
};

std::span<const ExportFormat> export_formats();

}  // namespace embcache::bench
