// Fills one 32-way set, for either prefetch. A Policy is a by-value view with:
//   cost(cache, slot)                the cheapest way is the first victim
//   admits(cache, key, victim_cost)  false for one pair must mean false for all later ones
#pragma once

#include "kernels/cuda/cache_steps.cuh"

namespace embcache::detail::cuda {

// Warp-wide. Lane r has the cost of way r, and the set's r-th missing key or kNoKey. Returns the
// slot that the key takes, or kNoSlot.
template <typename Policy>
__device__ __forceinline__ std::int32_t fill_set(const CacheView& cache, const Policy& policy,
                                                 const BlockTally& tally, FillList& fills,
                                                 std::int64_t set, std::uint64_t cost,
                                                 std::int64_t key) {
  Victim victim = rank_victims(cost);
  bool inserts = key != kNoKey && policy.admits(cache, key, victim.cost);
  if (cache.pipeline_depth > 0) {
    const unsigned unlocked = __ballot_sync(kAllLanes, !cache.locks(set * kWays + victim.way));
    victim = close_up(victim, unlocked);
    const bool is_blocked =
        inserts && (lane_id() >= __popc(unlocked) || !policy.admits(cache, key, victim.cost));
    tally.count(kBlocked, is_blocked);
    inserts = inserts && !is_blocked;
  }
  __syncwarp();  // Lanes go on to write the ways that other lanes have just read.
  const auto slot = static_cast<std::int32_t>(set * kWays + victim.way);
  insert(cache, tally, fills, inserts, key, slot);
  return inserts ? slot : kNoSlot;
}

}  // namespace embcache::detail::cuda
