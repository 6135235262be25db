#include "kernels/cuda/cache_engine.cuh"

#include <algorithm>

#include "kernels/cuda/probes.cuh"
#include "kernels/cuda/row_moves.cuh"

namespace embcache::detail::cuda {
namespace {

template <Access kAccess>
auto finish_kernel_for(const CachedRows& cached) {
  if (cached.converts) return finish_prefetch_kernel<RowConverter>;
  return cached.is_dirty != nullptr ? finish_prefetch_kernel<RowCopier<kAccess, true>>
                                    : finish_prefetch_kernel<RowCopier<kAccess, false>>;
}

std::int64_t pieces_per_slot(const TablesView& tables, const CachedRows& cached) {
  return cached.converts ? ceil_div(tables.max_cached_dim, kQuadColumns)
                         : cached.slot_bytes / kChunkBytes;
}

std::int64_t copy_blocks_for(const CacheSetup& setup, const ResidentGrid& grid) {
  if (setup.options.copy_blocks > 0) return setup.options.copy_blocks;
  // Enough for weights in HBM, with room left for the blocks that resolve slots.
  if (setup.options.pipeline_depth == 0) return grid.most_blocks(kBlocksPerMultiprocessor / 2);
  // This much in flight fills the link, and takes 16 blocks where every piece is a whole chunk.
  // More would only wait, on multiprocessors that the overlapped work needs.
  constexpr std::int64_t kLinkBytes = 128 << 10;
  const TablesView& tables = setup.tables;
  const std::int64_t narrowest_row = column_offset(tables.format.dtype, tables.min_cached_dim);
  const std::int64_t pieces = kLinkBytes * pieces_per_slot(tables, setup.cached) / narrowest_row;
  return std::min(pieces / kBlockThreads / kLoadsInFlight, grid.most_blocks(1));
}

Search search_for(Policy policy, bool has_fingerprints) {
  if (ways_of(policy) == 1) return Search::kOneWay;
  return has_fingerprints ? Search::kByFingerprints : Search::kByTags;
}

auto assign_kernel_for(const CacheView& cache) {
  if (cache.search == Search::kOneWay) return assign_slots_kernel<Search::kOneWay>;
  if (cache.search == Search::kByTags) return assign_slots_kernel<Search::kByTags>;
  return assign_slots_kernel<Search::kByFingerprints>;
}

}  // namespace

Engine::Engine(const CacheSetup& setup, const CacheArrays& arrays)
    : ordinal_(setup.device.ordinal),
      slots_(setup.options.sets * ways_of(setup.options.policy)),
      resident_grid_(ordinal_),
      copy_blocks_(copy_blocks_for(setup, resident_grid_)),
      cache_{.tables = setup.tables,
             .sets = Divisor(setup.options.sets),
             .search = search_for(setup.options.policy, arrays.fingerprints != nullptr),
             .pipeline_depth = setup.options.pipeline_depth,
             .tags = arrays.tags,
             .fingerprints = arrays.fingerprints,
             .now = arrays.now,
             .stamps = arrays.stamps,
             .cached = setup.cached,
             .staging = setup.staging,
             .fills = arrays.fills,
             .fill_count = arrays.fill_count,
             .tally = setup.tally} {}

void Engine::fill(const BatchView& batch, std::int32_t* slots, Stream stream) {
  if (batch.indices.size == 0) return;
  const CurrentDevice current(ordinal_);
  const PendingSlots pending = update_tags(batch, slots, stream);

  const CachedRows& cached = cache_.cached;
  const std::int64_t pieces = pieces_per_slot(cache_.tables, cached);
  const std::int64_t moving =
      cached.data != nullptr
          ? std::min(thread_per_item(batch.indices.size * pieces).x, copy_blocks_)
          : 0;
  const std::int64_t resolving =
      pending.slots != nullptr ? thread_per_item(batch.indices.size).x : 0;
  launch(cache_.tables.rows_are_whole_chunks ? finish_kernel_for<Access::kWhole>(cached)
                                             : finish_kernel_for<Access::kAny>(cached),
         {moving + resolving}, stream, cache_, Divisor(pieces), moving * kBlockThreads, batch,
         pending);
}

void Engine::probe_all(const CacheView& cache, const BatchView& batch, std::int32_t* slots,
                       Stream stream) const {
  const CurrentDevice current(ordinal_);
  launch(assign_kernel_for(cache), thread_per_item(batch.indices.size), stream, cache, batch,
         slots);
}

void Engine::map_keys(const BatchView& batch, std::int64_t* keys, Stream stream) {
  const CurrentDevice current(ordinal_);
  launch(write_keys_kernel, thread_per_item(batch.indices.size), stream, cache_.tables, batch,
         keys);
}

void Engine::probe(const BatchView& batch, std::int32_t* slots, Probe which, Stream stream) {
  if (which == Probe::kAll) {
    CacheView uncounted = cache_;
    uncounted.tally = nullptr;
    return probe_all(uncounted, batch, slots, stream);
  }
  const CurrentDevice current(ordinal_);
  launch(refresh_slots_kernel, thread_per_item(batch.indices.size), stream, cache_, batch, slots);
}

void Engine::flush(Stream stream) {
  const CurrentDevice current(ordinal_);
  launch(flush_kernel, thread_per_item(slots_), stream, cache_, 0, slots_);
}

void Engine::write_back_staged(Stream stream) {
  const CurrentDevice current(ordinal_);
  const std::int64_t staged = cache_.staging.slots();
  launch(flush_kernel, thread_per_item(staged), stream, cache_, slots_, slots_ + staged);
}

}  // namespace embcache::detail::cuda
