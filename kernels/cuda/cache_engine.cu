#include "kernels/cuda/cache_engine.cuh"

#include <algorithm>

#include "kernels/cuda/probes.cuh"
#include "kernels/cuda/row_moves.cuh"

namespace embcache::detail::cuda {
namespace {

template <Access kAccess>
auto copy_kernel_for(const CachedRows& cached) {
  return cached.is_dirty != nullptr ? copy_rows_kernel<kAccess, true>
                                    : copy_rows_kernel<kAccess, false>;
}

// The policies that stage rows keep shorter stamps of their own.
bool locks_by_stamp(const CacheOptions& options) {
  return options.pipeline_depth > 0 && !stages_rows(options.policy);
}

Search search_for(Policy policy, bool has_prints) {
  if (policy == Policy::kDirect) return Search::kOneWay;
  return has_prints ? Search::kByPrints : Search::kByTags;
}

auto assign_kernel_for(const CacheView& cache) {
  if (cache.search == Search::kOneWay) return assign_slots_kernel<Search::kOneWay>;
  if (cache.search == Search::kByTags) return assign_slots_kernel<Search::kByTags>;
  return assign_slots_kernel<Search::kByPrints>;
}

}  // namespace

Engine::Engine(const CacheSetup& setup, Storage& storage, const Metadata& metadata)
    : ordinal_(setup.device.ordinal),
      slots_(setup.options.sets * ways_of(setup.options.policy)),
      resident_grid_(ordinal_),
      cache_{.tables = setup.tables,
             .sets = Divisor(setup.options.sets),
             .search = search_for(setup.options.policy, metadata.has_prints),
             .pipeline_depth = setup.options.pipeline_depth,
             .tags = storage.metadata<std::uint64_t>(slots_),
             .prints = storage.metadata<std::uint8_t>(metadata.has_prints ? slots_ : 0),
             .now = storage.metadata<std::uint64_t>(1),
             .stamps = storage.metadata<Stamp>(
                 metadata.has_stamps || locks_by_stamp(setup.options) ? slots_ : 0),
             .cached = setup.cached,
             .staging = setup.staging,
             .fills = storage.scratch<Fill>(
                 std::min(setup.options.max_indices, slots_ + setup.staging.rows)),
             .fill_count = storage.scratch<unsigned>(1),
             .tally = setup.tally} {}

void Engine::fill(const BatchView& batch, std::int32_t* slots, Stream stream) {
  if (batch.indices.size == 0) return;
  const CurrentDevice current(ordinal_);
  update_tags(batch, slots, stream);
  if (cache_.cached.data != nullptr) move_rows(batch.indices.size, stream);
}

void Engine::move_rows(std::int64_t most_rows, Stream stream) const {
  const CachedRows& cached = cache_.cached;
  const std::int64_t pieces = cached.converts ? ceil_div(cache_.tables.max_cached_dim, kQuadColumns)
                                              : cached.slot_bytes / kChunkBytes;
  const auto copy_kernel = cache_.tables.rows_are_whole_chunks
                               ? copy_kernel_for<Access::kWhole>(cached)
                               : copy_kernel_for<Access::kAny>(cached);
  // Threads that wait on the link must leave room for the work that a pipelined prefetch overlaps.
  // One block on each multiprocessor already has more bytes in flight than the link holds.
  const int blocks = cache_.pipeline_depth > 0 ? 1 : kBlocksPerMultiprocessor;
  launch(cached.converts ? convert_rows_kernel : copy_kernel,
         resident_grid_.for_threads(most_rows * pieces, blocks), stream, cache_, Divisor(pieces));
}

void Engine::assign_slots(const BatchView& batch, std::int32_t* slots, Stream stream) {
  const CurrentDevice current(ordinal_);
  launch(assign_kernel_for(cache_), thread_per_item(batch.indices.size), stream, cache_, batch,
         slots);
}

void Engine::map_keys(const BatchView& batch, std::int64_t* keys, Stream stream) {
  const CurrentDevice current(ordinal_);
  launch(write_keys_kernel, thread_per_item(batch.indices.size), stream, cache_.tables, batch,
         keys);
}

void Engine::probe(const BatchView& batch, std::int32_t* slots, Probe which, Stream stream) {
  const CurrentDevice current(ordinal_);
  CacheView cache = cache_;
  cache.staging.segments = 0;
  if (which == Probe::kAll) cache.tally = nullptr;
  launch(which == Probe::kAll ? assign_kernel_for(cache) : refresh_slots_kernel,
         thread_per_item(batch.indices.size), stream, cache, batch, slots);
}

void Engine::flush(Stream stream) {
  const CurrentDevice current(ordinal_);
  launch(flush_kernel, thread_per_item(slots_), stream, cache_, 0, slots_);
}

void Engine::settle_staged(Stream stream) {
  const CurrentDevice current(ordinal_);
  const std::int64_t staged = cache_.staging.slots();
  launch(flush_kernel, thread_per_item(staged), stream, cache_, slots_, slots_ + staged);
}

}  // namespace embcache::detail::cuda
