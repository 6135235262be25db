#include "kernels/cuda/policies/adaptive.cuh"

#include "kernels/cuda/announce.cuh"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/sort_free_engine.cuh"

namespace embcache::detail::cuda {
namespace {

class AdaptiveEngine final : public ChainingEngine<Adaptive> {
 public:
  AdaptiveEngine(const CacheSetup& setup, const CacheArrays& arrays)
      : ChainingEngine(setup, arrays, {arrays.adaptive, setup.window}) {}

  void announce(const BatchView& batch, Stream stream) override {
    if (batch.indices.size == 0) return;
    const CurrentDevice current(ordinal());
    const LookaheadWindow& window = policy().window;
    launch(clear_window_kernel, thread_per_item(window.word_count), stream, window, batch,
           cache().now, policy().announced_stamp);
    launch(mark_window_kernel, thread_per_item(batch.indices.size), stream, window, cache(), batch,
           policy().announced_stamp);
  }

 private:
  PendingSlots update_tags(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    const StagingView& staging = cache().staging;
    const PendingSlots pending = chain_misses(batch, slots, staging.takes_hits, stream);
    launch(adapt_sets_kernel, warp_per_missed_set(batch), stream, cache(), chains(), policy());
    const Grid per_bypass =
        resident_grid().for_threads(staging.segments > 0 ? batch.indices.size : 0);
    launch(update_odds_and_sort_tiles_kernel, {1 + per_bypass.x}, stream, policy(), batch);
    launch(merge_tiles_kernel, per_bypass, stream, policy().bypasses);
    launch(stage_rows_kernel, per_bypass, stream, cache(), policy().bypasses, chains().new_slots,
           batch);
    return pending;
  }
};

}  // namespace

std::unique_ptr<CacheEngine> make_adaptive(const CacheSetup& setup, const CacheArrays& arrays) {
  return std::make_unique<AdaptiveEngine>(setup, arrays);
}

std::unique_ptr<CacheEngine> make_lookahead(const CacheSetup& setup, const CacheArrays& arrays) {
  return make_adaptive(setup, arrays);
}

}  // namespace embcache::detail::cuda
