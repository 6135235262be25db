#include "bench/measure/machine.h"

namespace embcache::bench {

Machine::Machine(Backend backend, int ordinal)
    : backend_(backend),
      ordinal_(ordinal),
      gpu_(backend == Backend::kCuda ? open_gpu(ordinal) : nullptr),
      timer_(gpu_ ? gpu_->make_timer() : make_cpu_timer()) {}

void Machine::measure_ceilings(int threads) {
  if (!gpu_ && !yardstick_) yardstick_ = std::make_unique<Yardstick>();
  const int key = gpu_ ? 0 : threads;
  if (!ceilings_.contains(key)) {
    ceilings_.emplace(key, gpu_ ? measure_gpu_ceilings(device(threads), *gpu_, *timer_)
                                : measure_cpu_ceilings(threads));
  }
}

}  // namespace embcache::bench
