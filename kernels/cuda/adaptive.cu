#include "kernels/cuda/adaptive.cuh"

#include <algorithm>

#include "kernels/cuda/announce.cuh"
#include "kernels/cuda/backend.h"
#include "kernels/cuda/sorted_engine.cuh"
#include "kernels/cuda/staging_kernels.cuh"

namespace embcache::detail::cuda {
namespace {

Adaptive adaptive_over(const CacheSetup& setup, Storage& storage) {
  const std::int64_t slots = setup.options.sets * kWays;
  return {.histories = storage.metadata<std::uint16_t>(slots),
          .ghosts = storage.metadata<std::uint32_t>(slots),
          .stamps = storage.metadata<std::uint8_t>(setup.options.pipeline_depth > 0 ? slots : 0),
          .odds = storage.metadata<ReuseOdds>(1),
          .slots = storage.scratch<std::int32_t>(setup.options.max_indices),
          .window = setup.window};
}

class AdaptiveEngine final : public SortedEngine<Adaptive> {
 public:
  AdaptiveEngine(const CacheSetup& setup, Storage& storage)
      : SortedEngine(setup, storage, adaptive_over(setup, storage)),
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
  void update_tags(const BatchView& batch, std::int32_t* /*slots*/, Stream stream) override {
    const std::int64_t count = batch.indices.size;
    sort_misses(batch, stream);
    launch(adapt_sets_kernel, warp_per_miss(count), stream, cache(), work(), policy(), count);
    launch(settle_odds_kernel, thread_per_item(History::kAgeClasses), stream, policy().odds, batch);
    if (cache().staging.segments == 0) return;
    launch(find_needs_kernel, thread_per_item(count), stream, cache(), work(), policy().slots,
           count);
    sort(count, kNeedBits, stream);
    launch(stage_rows_kernel, thread_per_item(std::min<std::int64_t>(count, cache().staging.rows)),
           stream, cache(), work(), policy().slots, batch);
  }

  std::uint64_t* announced_stamp_;
};

}  // namespace

std::unique_ptr<CacheEngine> make_adaptive(const CacheSetup& setup, Storage& storage) {
  return std::make_unique<AdaptiveEngine>(setup, storage);
}

}  // namespace embcache::detail::cuda
