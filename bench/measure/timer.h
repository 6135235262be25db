#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace embcache::bench {

// Times work on one device without waiting for it between marks.
class Timer {
 public:
  static constexpr std::size_t kMaxMarks = 1024;

  virtual ~Timer() = default;

  virtual void mark() = 0;

  // On a GPU, work that is enqueued between these two starts only after the second, or once there
  // is as much of it as a stream can safely queue.
  virtual void hold() {}
  virtual void release() {}
  // Whether a hold could not be kept since the last call. The times from it on include launch gaps.
  virtual bool take_lost_hold() { return false; }

  // Waits, returns the microseconds from each mark to the next, and forgets the marks.
  virtual std::vector<double> take_intervals() = 0;
};

std::unique_ptr<Timer> make_cpu_timer();

}  // namespace embcache::bench
