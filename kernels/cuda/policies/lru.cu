#include "kernels/cuda/backend.h"
#include "kernels/cuda/sort_free_engine.cuh"

namespace embcache::detail::cuda {

struct Lru : StampsHits {
  static constexpr int kPriorityBits = 0;  // The stable sort leaves a set's misses by rising key.
  static constexpr bool kCountsUses = false;

  __device__ std::uint64_t touch(std::int64_t /*key*/, int /*occurrences*/) const { return 0; }
  __device__ unsigned priority(std::int64_t /*key*/) const { return 0; }

  __device__ std::uint64_t cost(const CacheView& cache, std::int64_t slot) const {
    return cache.stamp_of(slot);
  }

  __device__ bool admits(const CacheView& cache, std::int64_t /*key*/, std::uint64_t stamp) const {
    return stamp != *cache.now;
  }
};

std::unique_ptr<CacheEngine> make_lru(const CacheSetup& setup, const CacheArrays& arrays) {
  return make_ranking_engine(setup, arrays, Lru());
}

}  // namespace embcache::detail::cuda
