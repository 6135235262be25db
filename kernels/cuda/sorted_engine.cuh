#pragma once

#include <algorithm>
#include <span>

#include "kernels/cuda/cache_engine.cuh"
#include "kernels/cuda/sorted_prefetch.cuh"

namespace embcache::detail::cuda {

// Launches sorted_prefetch.cuh for one policy.
template <typename Policy>
class SortedEngine final : public Engine {
 public:
  SortedEngine(const CacheSetup& setup, Storage& storage, const Policy& policy)
      : Engine(setup, storage, {.has_stamps = Policy::kReadsStamps}), policy_(policy) {
    const std::int64_t capacity = setup.options.max_indices;
    const auto make_pairs = [&] {
      return Pairs{storage.scratch<std::uint64_t>(capacity),
                   storage.scratch<std::int32_t>(capacity)};
    };
    work_ = {.unsorted = make_pairs(),
             .sorted = make_pairs(),
             .distinct = make_pairs(),
             .distinct_count = storage.scratch<std::int32_t>(1),
             .no_miss = static_cast<std::uint64_t>(setup.options.sets) << Policy::kPriorityBits};
    cub_bytes_ = std::max({sort_pairs_bytes(capacity, key_bits()), encode_runs_bytes(capacity),
                           sort_pairs_bytes(capacity, bits_for(work_.no_miss))});
    cub_scratch_ = storage.scratch<std::byte>(static_cast<std::int64_t>(cub_bytes_));
  }

  void assign_slots(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    probe_all(cache(), batch, slots, stream);
  }

 private:
  // CUB takes its counts from the host, so padding and hits are sorted too, to the end.
  PendingSlots update_tags(const BatchView& batch, std::int32_t* /*slots*/,
                           Stream stream) override {
    const std::int64_t count = batch.indices.size;
    const std::span scratch(cub_scratch_, cub_bytes_);
    launch(map_keys_kernel, thread_per_item(count), stream, cache(), batch, work_);
    sort_pairs(scratch, work_.unsorted, work_.sorted, count, key_bits(), stream);
    encode_runs(scratch, work_.sorted.keys, work_.distinct, work_.distinct_count, count, stream);
    launch(find_keys_kernel<Policy>, thread_per_item(count), stream, cache(), work_, policy_,
           count);
    sort_pairs(scratch, work_.unsorted, work_.sorted, count, bits_for(work_.no_miss), stream);
    launch(fill_sets_kernel<Policy>, resident_grid().for_threads(count * kWarpThreads), stream,
           cache(), work_, policy_, count);
    return {};
  }

  int key_bits() const { return bits_for(padding_mark(cache().tables)); }

  Policy policy_;
  SortedView work_{};
  std::byte* cub_scratch_ = nullptr;
  std::size_t cub_bytes_ = 0;
};

}  // namespace embcache::detail::cuda
