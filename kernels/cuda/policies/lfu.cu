#include "kernels/cuda/backend.h"
#include "kernels/cuda/sort_free_engine.cuh"

namespace embcache::detail::cuda {

struct Lfu : StampsHits {
  // What 2^26 sets leave of a sort key. Misses used more often than this holds are ordered by key.
  static constexpr int kPriorityBits = 38;
  static constexpr bool kCountsUses = true;

  Count* uses;  // Per key, over the cache's lifetime.

  __device__ std::uint64_t touch(std::int64_t key, int occurrences) const {
    constexpr std::uint64_t kMostUses = (std::uint64_t{1} << kPriorityBits) - 1;
    const std::uint64_t total = uses[key] += occurrences;
    return total < kMostUses ? kMostUses - total : 0;
  }

  __device__ void add_uses(std::int64_t key, std::int32_t /*slot*/, unsigned occurrences) const {
    atomicAdd(uses + key, Count{occurrences});
  }

  __device__ Count priority(std::int64_t key) const { return uses[key]; }

  // A resident key has been used at least once, so an empty way is cheaper than any.
  __device__ std::uint64_t cost(const CacheView& cache, std::int64_t slot) const {
    const std::uint64_t tag = cache.tags[slot];
    return tag == 0 ? 0 : uses[key_of(tag)];
  }

  __device__ bool admits(const CacheView& /*cache*/, std::int64_t key,
                         std::uint64_t victim_uses) const {
    return victim_uses <= uses[key];
  }
};

std::unique_ptr<CacheEngine> make_lfu(const CacheSetup& setup, const CacheArrays& arrays) {
  return make_ranking_engine(setup, arrays, Lfu{{}, arrays.row_counts});
}

}  // namespace embcache::detail::cuda
