#include <embcache/cache.h>

#include <algorithm>
#include <cmath>

#include "embcache/detail/cache_stages.h"
#include "embcache/detail/gpu_footprint.h"
#include "embcache/detail/policies.h"
#include "kernels/cache_state.h"
#include "kernels/cuda/cache_arrays.h"
#include "kernels/require.h"
#include "kernels/reuse_odds.h"
#include "kernels/staging_layout.h"

namespace embcache {

using detail::require;
using detail::Storage;

namespace {

// Keeps a count per row addressable.
constexpr std::int64_t kMaxCountedRows = std::int64_t{1} << 56;

std::size_t most_metadata_per_set(const CacheOptions& options) {
  const detail::PolicyInfo& policy = detail::info_of(options.policy);
  const std::size_t per_way =
      policy.own_way_bytes + (options.write_back != WriteBack::kNever ? 1 : 0);
  return per_way * ways_of(options.policy) +
         (options.pipeline_depth > 0 ? policy.set_bytes.pipelined : policy.set_bytes.serial);
}

// With no memory yet.
detail::CachedRows layout_of_slots(const detail::TablesView& tables, const CacheOptions& options) {
  require(tables.max_cached_dim > 0, "a cache needs a table that is marked as cached");
  const DType weights = tables.format.dtype;
  const DType dtype = options.dtype.value_or(weights);
  require(dtype == weights || !detail::is_packed(dtype), "a cache of ", detail::name_of(weights),
          " weights holds that type, fp32, fp16 or bf16, not ", detail::name_of(dtype));
  require(options.write_back == WriteBack::kNever || !detail::is_packed(weights),
          detail::name_of(weights), " rows are only read, so they are never written back");
  const auto widest = static_cast<std::int64_t>(row_bytes(dtype, tables.max_cached_dim));
  return {.data = nullptr,
          .is_dirty = nullptr,
          .slot_bytes = static_cast<std::int32_t>(detail::round_up(widest, detail::kChunkBytes)),
          .dtype = dtype,
          .converts = dtype != weights,
          .writes_back_stochastically = options.write_back == WriteBack::kStochastic &&
                                        dtype != weights && weights != DType::kFp32};
}

}  // namespace

const detail::PolicyInfo& detail::info_of(Policy policy) {
  const auto* info = std::ranges::find(kPolicyTable, policy, &PolicyInfo::value);
  require(info != kPolicyTable.end(), "unknown cache policy");
  return *info;
}

detail::GpuFootprint detail::gpu_footprint(const TablesOptions& tables,
                                           const CacheOptions& options) {
  const TablesView view = TablesLayout(tables).view;
  CacheSetup setup = {.options = options, .tables = view, .cached = layout_of_slots(view, options)};
  Storage storage({}, Storage::Mode::kMeasureOnly);
  lay_out_slots(setup, /*has_weights=*/true, storage);
  storage.metadata<Count>(tally_size(view.count));
  const std::size_t for_cub =
      cuda::sorts(options) ? radix_sort_allowance(options.max_indices, 12) : 0;
  cuda::lay_out_arrays(setup, storage, for_cub);
  return {storage.footprint(), for_cub};
}

detail::CacheParts::CacheParts(const Device& device, const TablesView& tables, bool has_weights,
                               const CacheOptions& options, Storage::Mode mode)
    : storage(device, mode),
      setup{device, options, tables, layout_of_slots(tables, options), nullptr} {
  const std::int64_t max_sets = kMaxSlots / ways_of(options.policy);
  require(options.sets >= 1 && options.sets <= max_sets, "a cache of this policy has 1 to ",
          max_sets, " sets, not ", options.sets);
  require(options.max_indices >= 0 && options.max_indices <= kMaxIndices,
          "max_indices must be 0 to ", kMaxIndices, ", not ", options.max_indices);
  require(options.max_distinct_rows >= 0, "max_distinct_rows must not be negative");
  require(options.pipeline_depth >= 0, "pipeline_depth must not be negative");
  require(options.copy_blocks >= 0, "copy_blocks must not be negative");
  const std::int64_t counted = options.max_distinct_rows > 0 && device.backend == Backend::kCpu
                                   ? std::min(options.max_distinct_rows, tables.total_keys)
                                   : tables.total_keys;
  require(!info_of(options.policy).counts_rows || counted <= kMaxCountedRows,
          "LFU cannot keep counts for ", counted, " rows");

  lay_out_slots(setup, has_weights, storage);
  if (options.counting) setup.tally = storage.metadata<Count>(tally_size(tables.count));
  engine = ops_for(device.backend).make_cache(setup, storage);
}

detail::BatchView detail::CacheState::view_batch(const Batch& batch, std::size_t results) const {
  const BatchView view = tables->view_batch(batch);
  const std::int64_t max_indices = parts.setup.options.max_indices;
  require(view.indices.size <= max_indices, "the batch has ", view.indices.size,
          " indices; the cache was built for ", max_indices);
  require(results >= batch.indices.size(), "there are ", results, " slots for ", view.indices.size,
          " indices");
  return view;
}

std::int64_t sets_for_load_factor(const TablesOptions& tables, Policy policy, double load_factor) {
  require(load_factor > 0 && load_factor <= 1,
          "the load factor must be above 0 and at most 1, not ", load_factor);
  const auto rows = static_cast<double>(detail::TablesLayout(tables).view.total_keys);
  const auto slots = static_cast<std::int64_t>(std::floor(rows * load_factor));
  return std::max<std::int64_t>(1, detail::ceil_div(slots, ways_of(policy)));
}

std::int64_t sets_for_bytes(const TablesOptions& tables, const CacheOptions& options,
                            std::size_t bytes) {
  const detail::TablesView view = detail::TablesLayout(tables).view;
  const Policy policy = options.policy;
  const bool counts_rows = detail::info_of(policy).counts_rows;
  require(!counts_rows || view.total_keys <= kMaxCountedRows, "LFU cannot keep counts for ",
          view.total_keys, " rows");
  detail::CacheSetup one_set = {
      .options = options, .tables = view, .cached = layout_of_slots(view, options)};
  one_set.options.sets = 1;
  Storage storage({}, Storage::Mode::kMeasureOnly);
  detail::lay_out_slots(one_set, /*has_weights=*/true, storage);
  const std::size_t per_set = storage.footprint().row_bytes + most_metadata_per_set(options);
  const std::int64_t row_counts = counts_rows ? view.total_keys : 0;
  const std::size_t fixed = 8 * (detail::tally_size(view.count) + 1 + row_counts) +
                            storage.footprint().staging_bytes +
                            (stages_rows(policy) ? sizeof(detail::ReuseOdds) : 0);
  require(bytes >= fixed + per_set, "the smallest cache of this policy takes ", fixed + per_set,
          " bytes, which is more than ", bytes);
  return static_cast<std::int64_t>((bytes - fixed) / per_set);
}

Cache::Cache(const Tables& tables, const CacheOptions& options)
    : state_(std::make_unique<detail::CacheState>(detail::CacheState{
          tables.state_,
          detail::CacheParts(tables.device(), tables.state_->layout.view,
                             tables.options().has_weights, options, Storage::Mode::kAllocate)})) {
  reset();
  synchronize(tables.device());
}

Cache::Cache(Cache&&) noexcept = default;
Cache& Cache::operator=(Cache&&) noexcept = default;
Cache::~Cache() = default;

CacheMemory Cache::memory_needed(const Device& device, const TablesOptions& tables,
                                 const CacheOptions& options) {
  return detail::CacheParts(device, detail::TablesLayout(tables).view, tables.has_weights, options,
                            Storage::Mode::kMeasureOnly)
      .storage.footprint();
}

CacheMemory Cache::memory() const { return state_->parts.storage.footprint(); }

void Cache::prefetch(const Batch& batch, std::span<std::int32_t> slots, Stream stream) {
  detail::fill(*this, batch, slots, stream);
  detail::assign_slots(*this, batch, slots, stream);
}

void Cache::announce(const Batch& batch, Stream stream) {
  const detail::BatchView view = state_->view_batch(batch, batch.indices.size());
  if (state_->parts.setup.window.batches > 0) state_->parts.engine->announce(view, stream);
}

void Cache::refresh_slots(const Batch& batch, std::span<std::int32_t> slots, Stream stream) {
  state_->parts.engine->probe(state_->view_batch(batch, slots.size()), slots.data(),
                              detail::Probe::kMissing, stream);
}

void Cache::lookup(const Batch& batch, std::span<const std::int32_t> slots, ValueSpan output,
                   Stream stream) const {
  require(slots.size() >= batch.indices.size(), "there are ", slots.size(), " slots for ",
          batch.indices.size(), " indices");
  state_->tables->lookup(batch, slots.data(), state_->parts.setup.cached, output, stream);
}

void Cache::flush(Stream stream) {
  if (state_->parts.setup.cached.is_dirty != nullptr) state_->parts.engine->flush(stream);
}

Counters Cache::counters(Stream stream) const {
  return detail::counters_in(*this, detail::tally_of(*this).data(), stream);
}

void Cache::reset_counters(Stream stream) {
  const std::span<std::byte> tally = detail::tally_of(*this);
  if (tally.empty()) return;
  fill_bytes(state_->parts.setup.device, tally.data(), std::byte{0}, tally.size(), stream);
}

void Cache::reset(Stream stream) {
  state_->parts.storage.zero_metadata(stream);
  state_->is_mid_prefetch = false;
}

}  // namespace embcache
