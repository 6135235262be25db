// A thread's place in its launch.
#pragma once

#include <cstdint>
#include <cuda_platform.cuh>

namespace embcache::detail::cuda {

inline constexpr int kBlockThreads = 128;
inline constexpr int kWarpThreads = 32;
inline constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;

// A launch bound that allows 64 registers. Without one, ptxas saves registers by waiting for loads
// that were meant to overlap.
inline constexpr int kBlocksPerMultiprocessor = 8;

// One that allows 40, for a kernel whose threads each wait on a chain of single loads.
inline constexpr int kBlocksOfLightThreads = 12;

// How many independent loads a thread issues before it uses the first.
inline constexpr int kLoadsInFlight = 4;

__device__ __forceinline__ int lane_id() { return static_cast<int>(threadIdx.x % kWarpThreads); }

__device__ __forceinline__ int warp_in_block() {
  return static_cast<int>(threadIdx.x / kWarpThreads);
}

// How many of `lanes` are below this one.
__device__ __forceinline__ int lanes_below(unsigned lanes) {
  return __popc(lanes & ((1U << lane_id()) - 1));
}

// Whether this is the lowest of `lanes`.
__device__ __forceinline__ bool is_first_of(unsigned lanes) {
  return lane_id() == __ffs(static_cast<int>(lanes)) - 1;
}

// Warp-wide. Each lane gets `count` places at the end of a list of `*length`, and learns the first.
__device__ __forceinline__ unsigned take_places(unsigned* length, unsigned count) {
  unsigned up_to_own = count;
#pragma unroll
  for (int step = 1; step < kWarpThreads; step *= 2) {
    const unsigned below = __shfl_sync(kAllLanes, up_to_own, lane_id() - step);
    if (lane_id() >= step) up_to_own += below;
  }
  unsigned first = 0;
  if (lane_id() == kWarpThreads - 1 && up_to_own > 0) first = atomicAdd(length, up_to_own);
  return __shfl_sync(kAllLanes, first, kWarpThreads - 1) + up_to_own - count;
}

__device__ __forceinline__ std::int64_t thread_id() {
  return std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

__device__ __forceinline__ std::int64_t grid_threads() {
  return std::int64_t{gridDim.x} * kBlockThreads;
}

}  // namespace embcache::detail::cuda
