#pragma once

#include <algorithm>

#include "kernels/cuda/cache_engine.cuh"
#include "kernels/cuda/sort_free_prefetch.cuh"
#include "kernels/cuda/sorted_engine.cuh"

namespace embcache::detail::cuda {

// Launches miss_chains.cuh for one policy, and leaves it to fill the sets.
template <typename Policy>
class ChainingEngine : public Engine {
 public:
  ChainingEngine(const CacheSetup& setup, const CacheArrays& arrays, const Policy& policy)
      : Engine(setup, arrays), policy_(policy), sets_(setup.options.sets), chains_(arrays.chains) {}

 protected:
  PendingSlots chain_misses(const BatchView& batch, std::int32_t* slots, bool hits_may_be_gone,
                            Stream stream) const {
    launch(chain_misses_kernel<Policy>, thread_per_item(batch.indices.size), stream, cache(), batch,
           chains_, policy_, slots);
    return {slots, chains_.new_slots, &chains_.state->missed_set_count, hits_may_be_gone};
  }

  Grid warp_per_missed_set(const BatchView& batch) const {
    return resident_grid().for_threads(std::min(batch.indices.size, sets_) * kWarpThreads);
  }

  const Policy& policy() const { return policy_; }
  const MissChains& chains() const { return chains_; }

 private:
  Policy policy_;
  std::int64_t sets_;
  MissChains chains_;
};

// For a policy that only ranks ways and admits keys.
template <typename Policy>
class SortFreeEngine final : public ChainingEngine<Policy> {
 public:
  using ChainingEngine<Policy>::ChainingEngine;

 private:
  PendingSlots update_tags(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    // Where uses are counted, a miss can outrank a hit.
    const PendingSlots pending = this->chain_misses(batch, slots, Policy::kCountsUses, stream);
    launch(fill_chained_sets_kernel<Policy>, this->warp_per_missed_set(batch), stream,
           this->cache(), this->chains(), this->policy());
    return pending;
  }
};

// Under the algorithm that the options ask for.
template <typename Policy>
std::unique_ptr<CacheEngine> make_ranking_engine(const CacheSetup& setup, const CacheArrays& arrays,
                                                 const Policy& policy) {
  if (sorts(setup.options)) return std::make_unique<SortedEngine<Policy>>(setup, arrays, policy);
  return std::make_unique<SortFreeEngine<Policy>>(setup, arrays, policy);
}

}  // namespace embcache::detail::cuda
