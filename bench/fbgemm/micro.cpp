// The four benches of one cache operator each.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "bench/fbgemm/figures.h"
#include "bench/fbgemm/subcommand.h"
#include "bench/workload/random.h"

namespace embcache::bench::fbgemm {
namespace {

// FBGEMM has no flags for these. The rows are int8.
constexpr std::int64_t kMicroRows = 1'000'000;
constexpr std::int64_t kMicroDim = 128;

// Halves go to the even number, as in Python.
std::int64_t cached_tables(const Flags& flags) {
  return std::llrint(static_cast<double>(flags.integer("num_tables")) *
                     flags.real("cached_tables_ratio"));
}

// Uncached and cached tables take turns while there are both.
std::vector<std::string> micro_placements(const Flags& flags) {
  std::int64_t cached = cached_tables(flags);
  std::int64_t uncached = flags.integer("num_tables") - cached;
  if (cached == 0) {
    refuse("--cached-tables-ratio {} leaves none of {} tables cached",
           flags.real("cached_tables_ratio"), uncached);
  }
  std::vector<std::string> placements;
  while (cached > 0 || uncached > 0) {
    if (uncached-- > 0) placements.emplace_back("device");
    if (cached-- > 0) placements.emplace_back("managed+cache");
  }
  return placements;
}

std::int64_t draw_bag_size(std::int64_t mean, Random& random) {
  const std::array<std::pair<std::int64_t /*size*/, int /*odds*/>, 6> choices = {
      {{1, 5}, {mean / 2, 10}, {mean, 15}, {2 * mean, 1}, {4 * mean, 1}, {8 * mean, 3}}};
  std::int64_t ticket = random.below(35);
  const auto* choice = choices.begin();
  for (; ticket >= choice->second; ++choice) ticket -= choice->second;
  return std::max<std::int64_t>(choice->first, 1);
}

// FBGEMM's draws average 1.43 times the mean that was asked for, and its last table takes what is
// left, which is usually negative. Here what the bags have above 1 is scaled to the right total.
std::vector<std::string> micro_bag_sizes(const Flags& flags) {
  const std::int64_t tables = flags.integer("num_tables");
  const std::int64_t mean = flags.integer("avg_pooling_factor");
  if (static_cast<__int128>(tables) * flags.integer("batch") * mean > kMaxIndices) {
    refuse(
        "--num-tables {} x --batch {} x --avg-pooling-factor {} is more than the {} indices that a "
        "batch can hold",
        tables, flags.integer("batch"), mean, kMaxIndices);
  }
  Random random(Random::kBagSizes, {flags.integer("seed")});
  std::vector<std::int64_t> ends(tables);
  for (std::int64_t& extra : ends) extra = draw_bag_size(mean, random) - 1;
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  if (ends.back() == 0) std::iota(ends.begin(), ends.end(), 1);

  std::vector<std::string> sizes;
  std::int64_t start = 0;
  for (const __int128 drawn_end : ends) {
    const auto end = static_cast<std::int64_t>(drawn_end * tables * (mean - 1) / ends.back());
    sizes.push_back(std::to_string(1 + end - std::exchange(start, end)));
  }
  return sizes;
}

Translation one_stage(const Flags& flags, const char* stage, const char* policy,
                      std::int64_t warmup_batches, Lines (*lines)(const Flags&, const Result&)) {
  NativeLine line("bench stages", stage_specs, flags);
  line.set("stage", stage)
      .set("policy", policy)
      .copy(flags, {"cache_load_factor", "allow_oversubscription", "iters", "num_tables"})
      .set("warmup_batches", warmup_batches)
      .set("batch_size", flags.at("batch"), "batch")
      .set("num_embeddings", kMicroRows)
      .set("embedding_dim", kMicroDim)
      .set("weights_precision", "int8")
      .set("index_type", "int32")
      .set("distribution", "uniform")
      .set("flush_bytes", std::int64_t{0})
      .set("table_placements", compact_list(micro_placements(flags)), "cached_tables_ratio")
      .set("table_bag_sizes", compact_list(micro_bag_sizes(flags)), "avg_pooling_factor")
      .set("bag_size_jitter", 0.1);
  return {{{stage, line, std::bind_front(lines, flags)}}};
}

std::string micro_line(const Flags& flags, const Result& result) {
  const std::string load_factor =
      flags.has("cache_load_factor")
          ? fmt::format("cache_load_factor: {}, ", python_float(flags.real("cache_load_factor")))
          : "";
  return fmt::format("Across {} runs, T: {}, Cached T: {}, BS: {}, {}{:.0f}us",
                     flags.integer("iters"), flags.integer("num_tables"), cached_tables(flags),
                     flags.integer("batch"), load_factor, result.time->median());
}

Lines linearize_lines(const Flags& flags, const Result& result) {
  return {micro_line(flags, result)};
}

Lines probe_lines(const Flags& flags, const Result& result) {
  const Counters& counters = *result.counters;
  const double percent = 100 * static_cast<double>(counters.uvm_cache_stats.num_conflict_misses) /
                         static_cast<double>(counters.traffic.hits + counters.traffic.misses);
  return {fmt::format("{}, cache miss: {}%", micro_line(flags, result), python_float(percent))};
}

// FBGEMM's "MB" is 2^20 bytes.
Lines populate_lines(const Flags& flags, const Result& result) {
  const double bytes = per_batch(result, result.counters->traffic.rows_inserted) * kMicroDim;
  return {fmt::format("{}, BW (just UVM accesses): {:.2f} MB/s", micro_line(flags, result),
                      giga_per_second(bytes, result.time->median()) * 1e9 / 0x1p20)};
}

Parameters micro_parameters() {
  return {{"iters", Kind::kInteger, "100", "Measured batches", 1, kMaxBatches},
          {"num_tables", Kind::kInteger, "50", "Tables, of a million rows each", 1, 1 << 20},
          {"cached_tables_ratio", Kind::kReal, "1.0", "Share of the tables that are cached", 0, 1},
          {"batch", Kind::kInteger, "100", "Samples per batch", 1, kMaxIndices},
          {"avg_pooling_factor", Kind::kInteger, "100", "Mean indices per bag", 1, kMaxIndices}};
}

Parameters micro_cache_parameters() {
  return concatenated({micro_parameters(), {load_factor_parameter()}});
}

}  // namespace

Subcommand linearize_cache_indices() {
  return {
      "linearize-cache-indices", "Map indices to cache keys", micro_parameters(),
      [](const Flags& flags) { return one_stage(flags, "map_keys", "lru", 1, linearize_lines); },
      "--num-tables 4 --batch 512"};
}

Subcommand lxu_cache_lookup() {
  return {"lxu-cache-lookup", "Probe the cache for a batch that was just prefetched",
          micro_cache_parameters(),
          [](const Flags& flags) { return one_stage(flags, "probe", "lru", 0, probe_lines); },
          "--num-tables 4 --cache-load-factor 0.1"};
}

Subcommand lru_cache_populate_byte() {
  return {"lru-cache-populate-byte", "Fill an LRU cache", micro_cache_parameters(),
          [](const Flags& flags) { return one_stage(flags, "fill", "lru", 5, populate_lines); },
          "--num-tables 4 --cache-load-factor 0.1"};
}

Subcommand lfu_cache_populate_byte() {
  return {"lfu-cache-populate-byte", "Fill an LFU cache", micro_cache_parameters(),
          [](const Flags& flags) { return one_stage(flags, "fill", "lfu", 5, populate_lines); },
          "--num-tables 4 --cache-load-factor 0.1"};
}

}  // namespace embcache::bench::fbgemm
