#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "profiling/record/trace.h"

namespace embcache::profiling {

class DeviceTracer {
 public:
  virtual ~DeviceTracer() = default;

  // The clock of its records, for host ranges to share.
  virtual std::int64_t now_ns() const = 0;

  // The device must be idle. Work before this is the warm-up, and is in no trace.
  // Given a device, it also records that device's unified-memory faults and migrations, if it can.
  virtual void start(std::optional<int> unified_memory_device) = 0;

  // Device work issued between the two belongs to the host range `external_id`.
  virtual void enter(std::int64_t external_id) noexcept = 0;
  virtual void leave() noexcept = 0;

  // Adds what it saw to the trace, whose `devices` give the kernels their occupancy. The device
  // must be idle. A graph may be captured before any start, and traced between any start and stop.
  virtual void stop(Trace& trace) = 0;
};

// Throws std::runtime_error with the reason if CUPTI is missing, or held by another profiler. Call
// it only where there is a GPU. One may be open at a time. The nodes of a graph that is captured
// while it is open are attributed to the Scope that made them. It slows launches for as long as it
// is open, also between traces.
std::unique_ptr<DeviceTracer> open_cupti();

}  // namespace embcache::profiling
