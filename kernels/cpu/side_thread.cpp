#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "embcache/detail/parallel.h"
#include "kernels/cpu/backend.h"

namespace embcache::detail::cpu {
namespace {

class SideThread final : public SideEngine {
 public:
  void fork(const StreamTask& task, Stream /*from*/) override {
    const std::lock_guard lock(mutex_);
    task_ = task;
    changed_.notify_all();
  }

  void join(Stream /*into*/) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !task_; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void serve(const std::stop_token& stop) {
    run_tasks_alone();
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return task_.has_value(); })) {
      try {
        task_->run(task_->body, nullptr);
      } catch (...) {
        failure_ = std::current_exception();
      }
      task_.reset();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<StreamTask> task_;
  std::exception_ptr failure_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace

std::unique_ptr<SideEngine> make_side_stream(const Device& /*device*/) {
  return std::make_unique<SideThread>();
}

}  // namespace embcache::detail::cpu
