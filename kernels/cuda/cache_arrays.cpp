#include "kernels/cuda/cache_arrays.h"

#include <algorithm>

#include "embcache/detail/policies.h"

namespace embcache::detail::cuda {
namespace {

MissChains lay_out_chains(const CacheOptions& options, Storage& storage) {
  const std::int64_t capacity = options.max_indices;
  return {.cells = storage.zeroed_scratch<Link>(2 * capacity),
          .cell_count = static_cast<unsigned>(2 * capacity),
          .heads = storage.metadata<Link>(options.sets),
          .missed_sets = storage.scratch<std::uint32_t>(std::min(capacity, options.sets)),
          .misses = storage.scratch<Miss>(capacity),
          .new_slots = storage.scratch<std::int32_t>(capacity),
          .state = storage.zeroed_scratch<ChainState>(1)};
}

SortedView lay_out_sorts(std::int64_t capacity, Storage& storage) {
  const auto make_pairs = [&] {
    return Pairs{storage.scratch<std::uint64_t>(capacity), storage.scratch<std::int32_t>(capacity)};
  };
  return {.unsorted = make_pairs(),
          .sorted = make_pairs(),
          .distinct = make_pairs(),
          .distinct_count = storage.scratch<std::int32_t>(1)};
}

AdaptiveArrays lay_out_adaptive(const CacheSetup& setup, Storage& storage) {
  const CacheOptions& options = setup.options;
  const std::int64_t slots = options.sets * kWays;
  const std::int64_t most_bypasses = setup.staging.segments > 0 ? options.max_indices : 0;
  return {.histories = storage.metadata<std::uint16_t>(slots),
          .ghosts = storage.metadata<std::uint32_t>(slots),
          .stamps = storage.metadata<std::uint8_t>(options.pipeline_depth > 0 ? slots : 0),
          .hit_ways = storage.metadata<AdaptiveArrays::HitWays>(options.sets),
          .odds = storage.metadata<ReuseOdds>(1),
          .occurrences = storage.zeroed_scratch<unsigned>(options.max_indices),
          .bypasses = {.list = storage.scratch<Bypass>(most_bypasses),
                       .runs = storage.scratch<Bypass>(most_bypasses),
                       .count = storage.zeroed_scratch<unsigned>(1),
                       .merged_count = storage.scratch<unsigned>(1)},
          .announced_stamp = storage.scratch<std::uint64_t>(1)};
}

}  // namespace

bool sorts(const CacheOptions& options) {
  return info_of(options.policy).has_sorted_prefetch() &&
         options.prefetch_algorithm == PrefetchAlgorithm::kSorted;
}

CacheArrays lay_out_arrays(const CacheSetup& setup, Storage& storage, std::size_t cub_bytes) {
  const CacheOptions& options = setup.options;
  const PolicyInfo& policy = info_of(options.policy);
  const std::int64_t slots = options.sets * ways_of(options.policy);
  const bool is_sort_free = policy.prefetch == GpuPrefetch::kRanking && !sorts(options);
  // An adapting policy locks by shorter stamps of its own.
  const bool locks = options.pipeline_depth > 0 && policy.prefetch != GpuPrefetch::kAdapting;
  CacheArrays arrays = {
      .tags = storage.metadata<std::uint64_t>(slots),
      .fingerprints = storage.metadata<std::uint8_t>(is_sort_free ? slots : 0),
      .now = storage.metadata<std::uint64_t>(1),
      .stamps = storage.metadata<Stamp>(is_sort_free || policy.reads_stamps || locks ? slots : 0),
      .fills = storage.scratch<Fill>(std::min(options.max_indices, slots + setup.staging.rows)),
      .fill_count = storage.scratch<unsigned>(1),
      .row_counts = storage.metadata<Count>(policy.counts_rows ? setup.tables.total_keys : 0),
      .own_way_state = storage.metadata<std::byte>(slots * policy.own_way_bytes)};

  if (policy.prefetch == GpuPrefetch::kAuction) {
    arrays.bids = storage.metadata<unsigned long long>(options.sets);
    arrays.last_stamp = storage.zeroed_scratch<std::uint64_t>(1);
  } else if (sorts(options)) {
    arrays.sorted = lay_out_sorts(options.max_indices, storage);
    arrays.cub_scratch = {storage.scratch<std::byte>(static_cast<std::int64_t>(cub_bytes)),
                          cub_bytes};
  } else {
    arrays.chains = lay_out_chains(options, storage);
  }
  if (policy.prefetch == GpuPrefetch::kAdapting) arrays.adaptive = lay_out_adaptive(setup, storage);
  return arrays;
}

}  // namespace embcache::detail::cuda
