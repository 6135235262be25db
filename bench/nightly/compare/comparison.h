// Two runs, configuration by configuration. docs/nightly.md gives the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/nightly/counter_changes.h"
#include "bench/results/report_reader.h"

namespace embcache::bench::compare {

struct Thresholds {
  double false_discovery_rate = 0;
  double min_effect = 0;  // Of the old median.
};

// In the order in which they are shown.
enum class Verdict {
  kRegression,
  kImprovement,
  kInconclusive,
  kNotCompared,
  kRemoved,
  kAdded,
  kUnchanged,
};

enum class Cause { kNone, kFailure, kMisses, kCounters, kTime };

struct TimeChange {
  std::string name;
  double before_us = 0;
  double after_us = 0;

  double change() const { return after_us / before_us - 1; }
};

struct TimeTest {
  TimeChange medians;
  double p_value = 1;
  double q_value = 1;
  Verdict verdict = Verdict::kInconclusive;
  bool may_be_slower = false;       // By the minimum effect, whatever the test says.
  std::string doubt;                // Why it is inconclusive.
  std::optional<TimeChange> stage;  // The one that moved most, in the direction of the whole.
};

struct TraceEvidence {
  std::string old_trace;  // Empty where it was not found.
  std::string new_trace;
  std::optional<TimeChange> grew_most;  // Per batch.
  bool is_gpu_kernel = false;           // Otherwise an operation on the host.
  std::string problem;                  // Why a trace could not be read.
};

struct Finding {
  std::string name;
  Verdict verdict = Verdict::kUnchanged;
  Cause cause = Cause::kNone;
  std::string error;    // The failure that came or went.
  std::string refusal;  // Why the times, or all, could not be compared.
  bool has_counters = false;
  std::vector<CounterChange> counters;  // Those that differ.
  std::optional<TimeTest> time;
  std::vector<std::string> suspects;  // Such as a lower clock, or fewer sets.
  TraceEvidence traces;               // For a regression.
};

struct Side {
  std::string path;
  Context context;
};

struct Comparison {
  Side before;
  Side after;
  Thresholds thresholds;
  std::vector<std::string> other_changes;  // Such as the driver's version.
  std::vector<Finding> findings;           // By verdict, and then as in the runs.

  std::int64_t count(Verdict verdict) const;
};

Comparison compare_runs(const ReportFile& before, const ReportFile& after,
                        const Thresholds& thresholds);

}  // namespace embcache::bench::compare
