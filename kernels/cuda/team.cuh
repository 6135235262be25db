// The lanes that share a row. Narrow rows get small teams, so a warp works on several at once.
#pragma once

#include "embcache/detail/arithmetic.h"
#include "kernels/cuda/warp.cuh"

namespace embcache::detail::cuda {

// log2 of the lanes in a team: the fewest that cover a row, from `fewest` to a whole warp.
EMBCACHE_HOST_DEVICE int team_shift(int dim, int columns_per_lane, int fewest) {
  int shift = 0;
  while (1 << shift < fewest || (1 << shift < kWarpThreads && columns_per_lane << shift < dim)) {
    ++shift;
  }
  return shift;
}

struct Team {
  __device__ __forceinline__ explicit Team(int shift)
      : size(1 << shift),
        rank(lane_id() & (size - 1)),
        lanes(kAllLanes >> (kWarpThreads - size) << (lane_id() - rank)) {}

  __device__ __forceinline__ const std::byte* broadcast(const std::byte* pointer, int from) const {
    const auto address = reinterpret_cast<std::uintptr_t>(pointer);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): shuffles carry only numbers.
    return reinterpret_cast<const std::byte*>(__shfl_sync(lanes, address, from, size));
  }

  __device__ __forceinline__ int broadcast(int value, int from) const {
    return __shfl_sync(lanes, value, from, size);
  }

  __device__ __forceinline__ float broadcast(float value, int from) const {
    return __uint_as_float(__shfl_sync(lanes, __float_as_uint(value), from, size));
  }

  int size;
  int rank;
  unsigned lanes;
};

}  // namespace embcache::detail::cuda
