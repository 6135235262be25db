// The figures of one trace. docs/trace-analysis.md defines each.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiling/analysis/timeline.h"

namespace embcache::profiling::analysis {

// Lists of these are longest first.
struct NamedTime {
  std::string name;
  std::int64_t count = 0;
  std::int64_t total_ns = 0;
  std::int64_t min_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t bytes = 0;    // Of copies and memsets.
  std::int64_t self_ns = 0;  // Of host ranges: outside the ranges nested in them.

  std::int64_t mean_ns() const { return count > 0 ? total_ns / count : 0; }
};

struct QueueTime {
  Resource queue;
  std::int64_t count = 0;
  std::int64_t total_ns = 0;  // From its first start to its last end.
  std::int64_t busy_ns = 0;
};

struct LaunchDelay {
  std::int64_t count = 0;
  std::int64_t median_ns = 0;
  std::int64_t p95_ns = 0;
  std::int64_t max_ns = 0;
};

// By the work that ended each gap. They add up to the idle time.
struct IdleCauses {
  std::int64_t host_ns = 0;        // Its launch call had not begun.
  std::int64_t launch_ns = 0;      // From the call to the work.
  std::int64_t turnaround_ns = 0;  // It was queued already, and the gap is short.
  std::int64_t dependency_ns = 0;  // It was queued already, and the gap is long.
  std::int64_t unknown_ns = 0;     // Its call is not in the trace.
};

struct GraphReplay {
  std::int64_t correlation = 0;
  std::int64_t graph = 0;  // 0 if the file does not say.
  std::int64_t nodes = 0;
  std::int64_t start_ns = 0;  // After the first device work.
  std::int64_t total_ns = 0;
  std::int64_t busy_ns = 0;
  std::optional<std::int64_t> launch_delay_ns;
};

struct DeviceTimes {
  std::int64_t kernel_count = 0;
  std::int64_t copy_count = 0;
  std::int64_t memset_count = 0;
  std::int64_t unlinked_count = 0;  // With no launch call.
  std::int64_t total_ns = 0;
  // Unions, over all queues.
  std::int64_t busy_ns = 0;
  std::int64_t compute_ns = 0;
  std::int64_t copy_ns = 0;
  std::int64_t memset_ns = 0;
  std::int64_t communication_ns = 0;
  // The part of those two during which a compute kernel ran.
  std::int64_t copy_overlap_ns = 0;
  std::int64_t communication_overlap_ns = 0;
  IdleCauses idle_causes;
  LaunchDelay launch_delay;
  std::vector<NamedTime> kernels;
  std::vector<NamedTime> copies;  // And memsets.
  std::vector<NamedTime> operations;
  std::vector<QueueTime> queues;
  std::vector<GraphReplay> replays;

  bool has_work() const { return !queues.empty(); }
  std::int64_t idle_ns() const { return total_ns - busy_ns; }
};

struct HostTimes {
  std::int64_t total_ns = 0;
  std::int64_t busy_ns = 0;
  std::vector<NamedTime> operations;
  std::vector<NamedTime> annotations;
  std::vector<NamedTime> calls;
  std::vector<QueueTime> threads;
};

struct AchievedBandwidth {
  BytesMoved moved;
  std::int64_t time_ns = 0;  // Above 0.

  double gb_per_s() const {
    return static_cast<double>(moved.bytes) / static_cast<double>(time_ns);
  }
};

struct Verdict {
  std::string bound;  // "launch", "link", "memory", "none" or "unknown".
  std::string text;
};

struct Analysis {
  std::string file;
  TraceFacts facts;
  DeviceTimes device;
  HostTimes host;
  std::map<std::string, PageActivity> unified_memory;
  std::vector<AchievedBandwidth> bandwidths;
  std::optional<Verdict> verdict;  // For our own traces.
  std::vector<std::string> warnings;
};

// Throws std::invalid_argument, naming the file and the cause, if it is not a readable trace.
Analysis analyze_file(const std::string& path);

// Two to four lines, each with its newline: busy and idle time, the top kernel or operation, the
// achieved bandwidth, and the verdict.
std::string summary_of(const Analysis& analysis);

// One name in two traces. Its count is 0 in a trace that lacks it.
struct Change {
  std::string name;
  NamedTime a;
  NamedTime b;

  std::int64_t delta_ns() const { return b.total_ns - a.total_ns; }
};

// The names whose count or total time differs, by the size of the change in total time.
std::vector<Change> changes_between(const std::vector<NamedTime>& a,
                                    const std::vector<NamedTime>& b);

}  // namespace embcache::profiling::analysis
