// What the analysis needs of a trace. A Trace keeps every argument as text and is larger than its
// file; these records are smaller than the least JSON that can describe them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiling/record/trace.h"

namespace embcache::profiling::analysis {

using NameId = std::uint32_t;  // Into Timeline::names.
inline constexpr NameId kNoName = 0;
inline constexpr std::int64_t kNoCorrelation = -1;

struct DeviceWork {
  enum class Kind : std::uint8_t { kKernel, kCopy, kMemset };

  std::int64_t start_ns;
  std::int64_t end_ns;
  std::int64_t correlation;
  std::int64_t bytes;
  std::uint32_t graph;  // 0 outside graphs, and in older files.
  std::uint32_t queue;  // Into Timeline::queues.
  NameId name;
  NameId operation;  // Only where the event itself names one.
  Kind kind;
};

struct HostRange {
  // From the outside in, for ranges with the same start and end.
  enum class Kind : std::uint8_t { kOther, kAnnotation, kOperation, kWorker, kCall };

  std::int64_t start_ns;
  std::int64_t end_ns;
  std::int64_t correlation;
  std::uint32_t queue;
  NameId name;
  NameId operation;  // Around a call; the analysis finds it.
  Kind kind;
};

struct PageActivity {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::int64_t faults = 0;
};

// Bytes that one of our benchmarks says it moved.
struct BytesMoved {
  std::string name;
  std::string operation;  // Empty for the whole trace.
  std::int64_t bytes = 0;
  std::string ceiling;
  double ceiling_gb_per_s = 0;
};

// All but `gpu` come from the embcache_ keys of our own traces.
struct TraceFacts {
  std::string gpu;
  std::string backend;
  std::map<std::string, std::string> config;  // The values as text.
  std::int64_t lost_records = 0;
  std::int64_t missing_kernels = 0;
  std::optional<std::int64_t> batches;
  std::optional<double> tracing_overhead;
  std::vector<BytesMoved> moved;

  bool is_incomplete() const { return lost_records > 0 || missing_kernels > 0; }
};

// Deques, since a growing vector needs three times its content for a moment.
struct Timeline {
  std::deque<std::string> names = {""};
  std::vector<Resource> queues;
  std::deque<DeviceWork> device;
  std::deque<HostRange> host;
  std::map<std::string, PageActivity> unified_memory;
  std::int64_t unread_pairs = 0;  // Ranges written as a "B" and an "E" event.
  TraceFacts facts;
};

}  // namespace embcache::profiling::analysis
