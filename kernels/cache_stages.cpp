#include "kernels/cache_stages.h"

#include <stdexcept>
#include <utility>

#include "kernels/cache_state.h"

namespace embcache::detail {

void map_keys(Cache& cache, const Batch& batch, std::span<std::int64_t> keys, Stream stream) {
  const CacheState& state = CacheState::of(cache);
  state.parts.engine->map_keys(state.view_batch(batch, keys.size()), keys.data(), stream);
}

void probe(Cache& cache, const Batch& batch, std::span<std::int32_t> slots, Stream stream) {
  const CacheState& state = CacheState::of(cache);
  state.parts.engine->probe(state.view_batch(batch, slots.size()), slots.data(), Probe::kAll,
                            stream);
}

void fill(Cache& cache, const Batch& batch, std::span<std::int32_t> slots, Stream stream) {
  CacheState& state = CacheState::of(cache);
  const BatchView view = state.view_batch(batch, slots.size());
  if (std::exchange(state.is_mid_prefetch, true)) {
    throw std::runtime_error("an earlier prefetch failed part-way, so the cache needs a reset");
  }
  state.parts.engine->fill(view, slots.data(), stream);
}

void assign_slots(Cache& cache, const Batch& batch, std::span<std::int32_t> slots, Stream stream) {
  CacheState& state = CacheState::of(cache);
  state.parts.engine->assign_slots(state.view_batch(batch, slots.size()), slots.data(), stream);
  state.is_mid_prefetch = false;
}

}  // namespace embcache::detail
