#pragma once

#include <embcache/device.h>

#include <map>
#include <memory>

#include "bench/measure/ceilings.h"
#include "bench/measure/gpu.h"
#include "bench/measure/timer.h"
#include "bench/measure/yardstick.h"

namespace embcache::bench {

// The back end that a run uses.
class Machine {
 public:
  Machine(Backend backend, int ordinal);

  Device device(int threads) const { return {backend_, ordinal_, threads}; }
  const char* backend_name() const { return gpu_ ? "cuda" : "cpu"; }
  const Gpu* gpu() const { return gpu_.get(); }  // Null on the CPU back end.
  Stream stream() const { return gpu_ ? gpu_->stream() : nullptr; }
  Timer& timer() const { return *timer_; }

  // Null on a GPU, and until the ceilings are measured.
  Yardstick* yardstick() const { return yardstick_.get(); }

  // Once per thread count, however often it is called.
  void measure_ceilings(int threads);
  const Ceilings& ceilings(int threads) const { return ceilings_.at(gpu_ ? 0 : threads); }

 private:
  Backend backend_;
  int ordinal_;
  std::unique_ptr<Gpu> gpu_;
  std::unique_ptr<Timer> timer_;
  std::unique_ptr<Yardstick> yardstick_;
  std::map<int, Ceilings> ceilings_;
};

}  // namespace embcache::bench
