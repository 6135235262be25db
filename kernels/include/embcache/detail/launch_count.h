#pragma once

#include <atomic>
#include <cstdint>

namespace embcache::detail {

// The library's own CUDA kernels launched or captured so far, which a trace can be held to. CUB's
// are not among them.
inline std::atomic<std::int64_t> kernel_launches = 0;

// Is in those kernels' demangled names.
inline constexpr const char* kOwnKernelMark = "embcache::detail::cuda::";

}  // namespace embcache::detail
