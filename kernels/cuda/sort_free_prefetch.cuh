// `lru` and `lfu` over miss_chains.cuh. Their Policy is a StampsHits with what fill_set.cuh asks
// for, and:
//   priority(key)   of a set's misses, the highest goes first
#pragma once

#include "kernels/cuda/fill_set.cuh"
#include "kernels/cuda/miss_chains.cuh"

namespace embcache::detail::cuda {

struct StampsHits {
  static constexpr Search kSearch = Search::kByFingerprints;

  __device__ __forceinline__ bool mark_hit(const CacheView& cache, std::int32_t slot,
                                           Stamp stamp) const {
    return renew(cache.stamps + slot, stamp);
  }
};

// A warp per set that has misses.
template <typename Policy>
__global__ void __launch_bounds__(kBlockThreads, Policy::kCountsUses ? kBlocksPerMultiprocessor
                                                                     : kBlocksOfLightThreads)
    fill_chained_sets_kernel(const CacheView cache, const MissChains chains, const Policy policy) {
  const BlockTally tally(cache.tally);
  FillList fills(cache.fills, cache.fill_count);
  for_each_chained_set(cache, chains, [&](std::uint32_t set) {
    const std::uint64_t cost = policy.cost(cache, std::int64_t{set} * kWays + lane_id());
    Contender<decltype(policy.priority(0))> own;
    walk_chain(chains, set, [&](std::int64_t key, Link link, bool /*is_last*/) {
      enqueue(own, {policy.priority(key), link, key});
    });
    const std::int32_t slot = fill_set(cache, policy, tally, fills, set, cost, own.key);
    if (slot != kNoSlot) chains.new_slots[own.link - 1] = slot;
  });
  fills.flush();
  tally.flush();
}

}  // namespace embcache::detail::cuda
