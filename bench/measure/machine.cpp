#include "bench/measure/machine.h"

#include <chrono>

namespace embcache::bench {
namespace {

class CpuTimer final : public Timer {
 public:
  CpuTimer() { marks_.reserve(kMaxMarks); }

  void mark() override { marks_.push_back(std::chrono::steady_clock::now()); }

  std::vector<double> take_intervals() override {
    std::vector<double> intervals;
    for (std::size_t i = 1; i < marks_.size(); ++i) {
      intervals.push_back(
          std::chrono::duration<double, std::micro>(marks_[i] - marks_[i - 1]).count());
    }
    marks_.clear();
    return intervals;
  }

 private:
  std::vector<std::chrono::steady_clock::time_point> marks_;
};

}  // namespace

std::unique_ptr<Timer> make_cpu_timer() { return std::make_unique<CpuTimer>(); }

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
