#pragma once

#include <cstdint>

#include "kernels/cuda/warp.cuh"

namespace embcache::detail::cuda {

// A hash map in shared memory, in which a block's threads meet before one of them goes to global
// memory for all. Each thread may enter one key. A kernel has one map of each Value.
template <typename Value, int kCells>
class BlockMap {
  static_assert(kCells % kBlockThreads == 0);

 public:
  struct Entry {
    Value* value = nullptr;
    bool is_new = false;  // For exactly one of the threads that enter a key.
  };

  // Block-wide. Values start as zeros.
  static __device__ __forceinline__ void clear() {
#pragma unroll
    for (int first = 0; first < kCells; first += kBlockThreads) {
      cells().keys[first + threadIdx.x] = 0;
      cells().values[first + threadIdx.x] = {};
    }
    __syncthreads();
  }

  // The key is not zero.
  static __device__ __forceinline__ Entry enter(std::uint64_t key, unsigned hash) {
    for (unsigned cell = hash % kCells;; cell = (cell + 1) % kCells) {
      const std::uint64_t held = atomicCAS(cells().keys + cell, 0ULL, key);
      if (held == 0 || held == key) return {cells().values + cell, held == 0};
    }
  }

  // Block-wide. Calls visit(key, value) in one thread for each key.
  template <typename Visit>
  static __device__ __forceinline__ void for_each(const Visit& visit) {
    __syncthreads();
    for (unsigned cell = threadIdx.x; cell < kCells; cell += kBlockThreads) {
      if (cells().keys[cell] != 0) visit(cells().keys[cell], cells().values[cell]);
    }
  }

 private:
  struct Cells {
    unsigned long long keys[kCells];
    Value values[kCells];
  };
  static __device__ __forceinline__ Cells& cells() { return block_shared<Cells>(); }
};

}  // namespace embcache::detail::cuda
