// All that the benchmarks ask of the CUDA runtime themselves.
#pragma once

#include <embcache/device.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "base/value.h"
#include "bench/measure/nvml.h"
#include "bench/measure/timer.h"

namespace embcache::bench {

struct GpuInfo {
  std::string name;
  std::size_t l2_bytes = 0;
  Fields properties;  // Under Kineto's names.
  Fields versions;
};

class Graph {
 public:
  virtual ~Graph() = default;
  virtual void launch() const = 0;
};

// Owns the stream that all timed work goes to.
class Gpu {
 public:
  virtual ~Gpu() = default;
  virtual const GpuInfo& info() const = 0;
  virtual std::size_t free_bytes() const = 0;
  virtual const Nvml& nvml() const = 0;
  virtual Stream stream() const = 0;
  virtual std::unique_ptr<Timer> make_timer() const = 0;
  // Records what `work` enqueues on the stream, and runs none of it.
  virtual std::unique_ptr<Graph> capture(const std::function<void()>& work) const = 0;
};

// Makes the GPU current for good, if there is one. Call it before the library, which returns to the
// current device after each call, and would so open a context on GPU 0.
void make_gpu_current(int ordinal);

// The GPU must be current.
std::unique_ptr<Gpu> open_gpu(int ordinal);

}  // namespace embcache::bench
