// The one place where kernels are launched.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "embcache/detail/arithmetic.h"
#include "embcache/detail/cuda_handles.h"
#include "embcache/detail/launch_count.h"
#include "kernels/cuda/warp.cuh"
#include "kernels/require.h"

namespace embcache::detail::cuda {

struct Grid {
  std::int64_t x;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

inline Grid thread_per_item(std::int64_t items) { return {ceil_div(items, kBlockThreads)}; }

// For a kernel that loops over a count which only the device knows: no more blocks than fit at
// once, given its launch bound.
class ResidentGrid {
 public:
  explicit ResidentGrid(int ordinal) {
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, ordinal),
          "cudaDeviceGetAttribute");
  }

  std::int64_t most_blocks(int blocks_per_multiprocessor) const {
    return std::int64_t{multiprocessors_} * blocks_per_multiprocessor;
  }

  Grid for_threads(std::int64_t threads,
                   int blocks_per_multiprocessor = kBlocksPerMultiprocessor) const {
    return {std::min(ceil_div(threads, kBlockThreads), most_blocks(blocks_per_multiprocessor))};
  }

 private:
  int multiprocessors_ = 0;
};

template <typename... Parameters>
void launch(void (*kernel)(Parameters...), Grid grid, cudaStream_t stream,
            std::type_identity_t<Parameters>... arguments) {
  if (grid.x == 0) return;
  require(grid.x <= INT32_MAX, "the work needs ", grid.x, " blocks, more than one launch holds");
  check(launch_kernel(kernel,
                      dim3(static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y),
                           static_cast<unsigned>(grid.z)),
                      dim3(kBlockThreads), stream, arguments...),
        "a kernel launch");
  kernel_launches.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace embcache::detail::cuda
