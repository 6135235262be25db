#pragma once

#include <span>

#include "kernels/cuda/cache_engine.cuh"
#include "kernels/cuda/sorted_prefetch.cuh"

namespace embcache::detail::cuda {

// Launches sorted_prefetch.cuh for one policy.
template <typename Policy>
class SortedEngine final : public Engine {
 public:
  SortedEngine(const CacheSetup& setup, const CacheArrays& arrays, const Policy& policy)
      : Engine(setup, arrays), policy_(policy), work_(arrays.sorted), scratch_(arrays.cub_scratch) {
    work_.no_miss = static_cast<std::uint64_t>(setup.options.sets) << Policy::kPriorityBits;
  }

  void assign_slots(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    probe_all(cache(), batch, slots, stream);
  }

 private:
  // CUB takes its counts from the host, so padding and hits are sorted too, to the end.
  PendingSlots update_tags(const BatchView& batch, std::int32_t* /*slots*/,
                           Stream stream) override {
    const std::int64_t count = batch.indices.size;
    launch(map_keys_kernel, thread_per_item(count), stream, cache(), batch, work_);
    sort_pairs(scratch_, work_.unsorted, work_.sorted, count, key_bits(), stream);
    encode_runs(scratch_, work_.sorted.keys, work_.distinct, work_.distinct_count, count, stream);
    launch(find_keys_kernel<Policy>, thread_per_item(count), stream, cache(), work_, policy_,
           count);
    sort_pairs(scratch_, work_.unsorted, work_.sorted, count, bits_for(work_.no_miss), stream);
    launch(fill_sets_kernel<Policy>, resident_grid().for_threads(count * kWarpThreads), stream,
           cache(), work_, policy_, count);
    return {};
  }

  int key_bits() const { return bits_for(padding_mark(cache().tables)); }

  Policy policy_;
  SortedView work_;
  std::span<std::byte> scratch_;
};

}  // namespace embcache::detail::cuda
