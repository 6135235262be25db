#pragma once

#include <algorithm>

#include "kernels/cuda/cache_engine.cuh"
#include "kernels/cuda/sort_free_prefetch.cuh"

namespace embcache::detail::cuda {

// Launches sort_free_prefetch.cuh for one policy.
template <typename Policy>
class SortFreeEngine final : public Engine {
 public:
  SortFreeEngine(const CacheSetup& setup, Storage& storage, const Policy& policy)
      : Engine(setup, storage, {.has_stamps = true, .has_prints = true}),
        policy_(policy),
        sets_(setup.options.sets) {
    const std::int64_t capacity = setup.options.max_indices;
    chains_ = {.cells = storage.zeroed_scratch<Link>(2 * capacity),
               .cell_count = static_cast<unsigned>(2 * capacity),
               .heads = storage.metadata<Link>(sets_),
               .missed_sets = storage.scratch<std::uint32_t>(std::min(capacity, sets_)),
               .misses = storage.scratch<Miss>(capacity),
               .new_slots = storage.scratch<std::int32_t>(capacity),
               .state = storage.zeroed_scratch<ChainState>(1)};
  }

  void assign_slots(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    const CurrentDevice current(ordinal());
    launch(resolve_slots_kernel<Policy::kCountsUses>, thread_per_item(batch.indices.size), stream,
           cache(), batch, chains_, slots);
  }

 private:
  void update_tags(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    const std::int64_t count = batch.indices.size;
    launch(chain_misses_kernel<Policy>, thread_per_item(count), stream, cache(), batch, chains_,
           policy_, slots);
    launch(fill_chained_sets_kernel<Policy>,
           resident_grid().for_threads(std::min(count, sets_) * kWarpThreads), stream, cache(),
           chains_, policy_);
  }

  Policy policy_;
  std::int64_t sets_;
  MissChains chains_{};
};

}  // namespace embcache::detail::cuda
