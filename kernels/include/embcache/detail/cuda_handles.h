#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

namespace embcache::detail::cuda {

// What has been queued so far beside `kernel_launches`: copies, memsets, and about what CUB issues.
inline std::atomic<std::int64_t> other_stream_operations = 0;

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  // Left set, the error would be blamed on the next launch.
  static_cast<void>(cudaGetLastError());
  throw std::runtime_error(std::string(action) + " failed: " + cudaGetErrorString(status));
}

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { static_cast<void>(kDestroy(handle)); }
};
using StreamHandle = std::unique_ptr<CUstream_st, Destroy<cudaStreamDestroy>>;
using EventHandle = std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>>;

// Makes a device current, and gives the caller its own back.
class CurrentDevice {
 public:
  explicit CurrentDevice(int ordinal) : ordinal_(ordinal) {
    check(cudaGetDevice(&previous_), "cudaGetDevice");
    if (previous_ != ordinal_) check(cudaSetDevice(ordinal_), "cudaSetDevice");
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (previous_ != ordinal_ && cudaSetDevice(previous_) != cudaSuccess) {
      static_cast<void>(cudaGetLastError());
    }
  }

 private:
  int ordinal_;
  int previous_ = 0;
};

}  // namespace embcache::detail::cuda
