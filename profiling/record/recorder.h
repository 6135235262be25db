#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "profiling/record/device_tracer.h"
#include "profiling/record/trace.h"

namespace embcache::profiling {

// Records one trace. Ranges may be open on several threads, and each thread gets a track.
class Recorder {
 public:
  struct Gpu {
    DeviceTracer* tracer;  // Without one, the trace holds host ranges alone.
    std::vector<Fields> devices;
    std::optional<int> unified_memory_device;
  };

  explicit Recorder(Gpu gpu);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  enum class Kind {
    kOperation,   // Analysers attribute device work to the enclosing one.
    kAnnotation,  // Only groups.
    kWorker,      // A thread's share of another thread's operation.
  };

  class Range {
   public:
    // `worker` numbers a kWorker's thread.
    Range(Recorder& recorder, Kind kind, std::string name, int worker = 0);
    Range(const Range&) = delete;
    Range& operator=(const Range&) = delete;
    ~Range();

   private:
    Recorder& recorder_;
    DeviceTracer* device_;
    std::size_t event_ = 0;
  };

  // The device must be idle, and no range open.
  Trace finish();

 private:
  struct Role {
    int rank;  // Tracks are in this order.
    std::string name;
  };

  std::int64_t now_ns() const;

  DeviceTracer* device_;
  std::int64_t pid_;
  // The wall clock is read once, so that a step in it cannot bend a range.
  std::chrono::nanoseconds wall_minus_steady_;
  std::mutex mutex_;
  std::map<std::int64_t, Role> threads_;
  Trace trace_;
};

}  // namespace embcache::profiling
