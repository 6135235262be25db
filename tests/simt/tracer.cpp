// Takes CUPTI's place in the executor's tests, so that what they ask of a GPU's trace is checked
// without one. It knows which launches were made, on which stream and under which operation. It
// knows no names and no durations.
#include "tests/simt/tracer.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "embcache/detail/launch_count.h"
#include "profiling/record/device_tracer.h"
#include "tests/simt/runtime.h"

namespace embcache::profiling {
namespace {

bool is_tracer_available = true;

class LaunchTracer final : public DeviceTracer {
 public:
  ~LaunchTracer() override { simt::set_launch_observer(nullptr); }

  std::int64_t now_ns() const override {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  void start(std::optional<int> /*unified_memory_device*/) override {
    simt::set_launch_observer([this](cudaStream_t stream) { add_launch(stream); });
  }

  void enter(std::int64_t external_id) noexcept override { operations_.push_back(external_id); }
  void leave() noexcept override { operations_.pop_back(); }

  void stop(Trace& trace) override {
    simt::set_launch_observer(nullptr);
    std::ranges::move(std::exchange(launches_, {}), std::back_inserter(trace.events));
  }

 private:
  void add_launch(cudaStream_t stream) {
    const std::int64_t row = rows_.try_emplace(stream, std::ssize(rows_) + 1).first->second;
    launches_.push_back({.category = "kernel",
                         .name = std::string(detail::kOwnKernelMark) + "launch_on_the_executor",
                         .start = {{0, row}, now_ns()},
                         .duration_ns = 1,
                         .args = {{"stream", row},
                                  {"correlation", std::ssize(launches_) + 1},
                                  {"External id", operations_.empty() ? 0 : operations_.back()}}});
  }

  std::vector<std::int64_t> operations_;
  std::map<cudaStream_t, std::int64_t> rows_;
  std::vector<Event> launches_;
};

}  // namespace

std::unique_ptr<DeviceTracer> open_cupti() {
  if (!is_tracer_available) throw std::runtime_error("the test has taken the tracer away");
  return std::make_unique<LaunchTracer>();
}

}  // namespace embcache::profiling

void simt::set_tracer_available(bool is_available) {
  embcache::profiling::is_tracer_available = is_available;
}
