#include "kernels/cuda/adaptive.cuh"

#include "kernels/cuda/announce.cuh"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/sort_free_engine.cuh"

namespace embcache::detail::cuda {
namespace {

Adaptive adaptive_over(const CacheSetup& setup, Storage& storage) {
  const CacheOptions& options = setup.options;
  const std::int64_t slots = options.sets * kWays;
  const std::int64_t most_bypasses = setup.staging.segments > 0 ? options.max_indices : 0;
  return {.histories = storage.metadata<std::uint16_t>(slots),
          .ghosts = storage.metadata<std::uint32_t>(slots),
          .stamps = storage.metadata<std::uint8_t>(options.pipeline_depth > 0 ? slots : 0),
          .hit_ways = storage.metadata<Adaptive::HitWays>(options.sets),
          .odds = storage.metadata<ReuseOdds>(1),
          .occurrences = storage.zeroed_scratch<unsigned>(options.max_indices),
          .bypasses = {.list = storage.scratch<Bypass>(most_bypasses),
                       .runs = storage.scratch<Bypass>(most_bypasses),
                       .count = storage.zeroed_scratch<unsigned>(1),
                       .merged_count = storage.scratch<unsigned>(1)},
          .window = setup.window};
}

class AdaptiveEngine final : public ChainingEngine<Adaptive> {
 public:
  AdaptiveEngine(const CacheSetup& setup, Storage& storage)
      : ChainingEngine(setup, storage, adaptive_over(setup, storage)),
        announced_stamp_(storage.scratch<std::uint64_t>(1)) {}

  void announce(const BatchView& batch, Stream stream) override {
    if (batch.indices.size == 0) return;
    const CurrentDevice current(ordinal());
    const LookaheadWindow& window = policy().window;
    launch(clear_window_kernel, thread_per_item(window.word_count), stream, window, batch,
           cache().now, announced_stamp_);
    launch(mark_window_kernel, thread_per_item(batch.indices.size), stream, window, cache(), batch,
           announced_stamp_);
  }

 private:
  PendingSlots update_tags(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    const StagingView& staging = cache().staging;
    const PendingSlots pending = chain_misses(batch, slots, staging.takes_hits, stream);
    launch(adapt_sets_kernel, warp_per_missed_set(batch), stream, cache(), chains(), policy());
    const Grid per_bypass =
        resident_grid().for_threads(staging.segments > 0 ? batch.indices.size : 0);
    launch(settle_odds_and_sort_tiles_kernel, {1 + per_bypass.x}, stream, policy(), batch);
    launch(merge_tiles_kernel, per_bypass, stream, policy().bypasses);
    launch(stage_rows_kernel, per_bypass, stream, cache(), policy().bypasses, chains().new_slots,
           batch);
    return pending;
  }

  std::uint64_t* announced_stamp_;
};

}  // namespace

std::unique_ptr<CacheEngine> make_adaptive(const CacheSetup& setup, Storage& storage) {
  return std::make_unique<AdaptiveEngine>(setup, storage);
}

}  // namespace embcache::detail::cuda
