// Holds a stream while work is queued behind it, so that the GPU then runs that work back to back
// and its times hold none of the host's launch gaps.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <utility>

#include "embcache/detail/cuda_handles.h"
#include "embcache/detail/launch_count.h"

namespace embcache::bench {

class StreamGate {
 public:
  // A launch blocks once the driver's queue is full, and nvbench trusts that with about this many.
  // Behind them the gate opens by itself, and they are the host's lead for the rest.
  static constexpr std::int64_t kDepth = 32;

  // A host that waits for the GPU behind a closed gate would wait for ever. It does so when
  // launches are synchronous, as under a profiler. After `patience` the gate gives up, and stays
  // open until that is noticed.
  StreamGate(cudaStream_t stream, std::chrono::milliseconds patience)
      : stream_(stream), patience_(patience) {}
  StreamGate(const StreamGate&) = delete;
  StreamGate& operator=(const StreamGate&) = delete;
  ~StreamGate() {
    open();
    if (cudaStreamSynchronize(stream_) != cudaSuccess) static_cast<void>(cudaGetLastError());
  }

  void close() {
    if (const std::lock_guard lock(mutex_); has_given_up_) return;
    full_at_ = queued() + kDepth;
    detail::cuda::check(cudaLaunchHostFunc(stream_, wait_at, this), "cudaLaunchHostFunc");
    ++closings_;
  }

  void open() {
    const std::lock_guard lock(mutex_);
    openings_ = closings_;
    opened_.notify_all();
  }

  // Whether it gave up since the last call.
  bool take_failure() {
    const std::lock_guard lock(mutex_);
    return std::exchange(has_given_up_, false);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kPoll{100};

  static std::int64_t queued() {
    return detail::kernel_launches + detail::cuda::other_stream_operations;
  }

  // The stream reaches its closings in order, and all but the last have been opened.
  static void wait_at(void* gate) {
    StreamGate& self = *static_cast<StreamGate*>(gate);
    std::unique_lock lock(self.mutex_);
    const std::int64_t closing = ++self.reached_;
    const Clock::time_point deadline = Clock::now() + self.patience_;
    const auto may_pass = [&] {
      return self.has_given_up_ || self.openings_ >= closing || queued() >= self.full_at_;
    };
    while (!self.opened_.wait_for(lock, kPoll, may_pass)) {
      if (Clock::now() >= deadline) self.has_given_up_ = true;
    }
  }

  cudaStream_t stream_;
  std::chrono::milliseconds patience_;
  std::int64_t closings_ = 0;  // The caller's alone.
  std::atomic<std::int64_t> full_at_ = 0;
  std::mutex mutex_;
  std::condition_variable opened_;
  std::int64_t openings_ = 0;
  std::int64_t reached_ = 0;
  bool has_given_up_ = false;
};

}  // namespace embcache::bench
