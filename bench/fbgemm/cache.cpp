// `cache` and `nbit-cache`: all tables without a cache, and then with a warm one.
#include "base/error.h"
#include "base/text.h"
#include "bench/fbgemm/figures.h"
#include "bench/fbgemm/subcommand.h"
#include "bench/results/result.h"

namespace embcache::bench::fbgemm {
namespace {

TableGroup all_tables(const Flags& flags, bool is_cached) {
  return {flags.integer("num_tables"), uvm_placement(flags), is_cached};
}

NativeLine with_warm_cache(const Flags& flags, const TbeLines& lines) {
  return lines.over({all_tables(flags, true)}).set("warmup_batches", flags.at("iters"), "iters");
}

// A fill reads a row and writes it.
std::string fill_rate(const Volume& volume, const Result& result) {
  return gb_per_s(
      2 * per_batch(result, result.counters->traffic.rows_inserted) * volume.mean_row_bytes,
      stage_us(result, "prefetch"));
}

Lines exchange_lines(const Result& result) {
  const Counters& counters = *result.counters;
  return {fmt::format("Exchanged cache lines -- mean:  {:.2f}",
                      per_batch(result, counters.traffic.rows_inserted)),
          "Cache miss -- mean: " +
              python_float(per_batch(result, counters.uvm_cache_stats.num_conflict_misses))};
}

// The forward pass reads each row, and the backward pass reads and writes it.
double training_bytes(const Volume& volume) { return 3 * volume.rows_read_bytes; }

Lines uncached_training_lines(const Flags& flags, const Result& result) {
  const TableGroup tables = all_tables(flags, false);
  const Volume volume(flags, {tables}, result);
  return {fmt::format("ForwardBackward (UVM), {}, Pass: ForwardBackward, {}",
                      shape_text(flags, tables, volume),
                      scraped(training_bytes(volume), result.time->median()))};
}

Lines cached_training_lines(const Flags& flags, const Result& result) {
  const TableGroup tables = all_tables(flags, true);
  const Volume volume(flags, {tables}, result);
  const double whole = result.time->median();
  const double both = stage_us(result, "lookup") + stage_us(result, "backward");
  Lines lines = exchange_lines(result);
  lines.push_back(
      fmt::format("ForwardBackward (LXU), reuse: {}, alpha: {}, {}, Pass: ForwardBackward, {}, "
                  "Tprefetch: {:.0f}us, {}, Tfwdbwd: {:.0f}us, {}, Te2e: {:.0f}us",
                  python_float(flags.real("reuse")), python_float(flags.real("alpha")),
                  shape_text(flags, tables, volume), scraped(training_bytes(volume), whole),
                  stage_us(result, "prefetch"), fill_rate(volume, result), both,
                  gb_per_s(training_bytes(volume), both), whole));
  return lines;
}

Translation translate_cache(const Flags& flags) {
  const TbeLines lines(flags, Module::kTraining);
  type_in(flags, "weights_precision", kDTypes.all(),
          "this command trains, and embcache does not train quantised rows");
  flags.warn_if_given({"long_index"}, "FBGEMM never reads it, and the indices are int64 anyway");
  NativeLine uncached = lines.over({all_tables(flags, false)});
  NativeLine cached = with_warm_cache(flags, lines);
  for (NativeLine* line : {&uncached, &cached}) {
    line->set("optimizer", "rowwise_adagrad").set("learning_rate", 0.01).set("eps", 1e-8);
    if (flags.is_on("stoc")) line->set("stochastic_rounding", true, "stoc");
  }
  if (flags.has("cache_precision")) {
    cached.set("cache_precision", type_in(flags, "cache_precision", kDTypes.all(),
                                          "embcache does not train quantised rows"));
  }
  return {{{"fwd_bwd", uncached, std::bind_front(uncached_training_lines, flags)},
           {"prefetch", cached, std::bind_front(cached_training_lines, flags)}}};
}

Lines uncached_inference_lines(const Flags& flags, const Result& result) {
  const TableGroup tables = all_tables(flags, false);
  const Volume volume(flags, {tables}, result);
  return {fmt::format("Forward (UVM) {}, {}, Pass: Forward, {}", row_type(flags),
                      shape_text(flags, tables, volume),
                      scraped(volume.forward_bytes(), result.time->median()))};
}

std::string ratio(std::int64_t part, std::int64_t whole) {
  return python_float(static_cast<double>(part) / static_cast<double>(whole));
}

void add_miss_counters(const UvmCacheStats& stats, Lines& lines) {
  const auto add = [&](int number, const char* what, std::int64_t count) {
    lines.push_back(fmt::format("Miss counter value [{}] - # of {} : {}", number, what, count));
  };
  add(1, "unique misses", stats.num_unique_misses);
  add(2, "unique requested indices", stats.num_unique_indices);
  add(3, "total requested indices", stats.num_requested_indices);
  lines.push_back("unique_miss_rate using counter : " +
                  ratio(stats.num_unique_misses, stats.num_unique_indices));
  lines.push_back("total_miss_rate using counter : " +
                  ratio(stats.num_unique_misses, stats.num_requested_indices));
}

void add_uvm_cache_stats(const UvmCacheStats& stats, Lines& lines) {
  for (const auto& [name, member] : kUvmCacheStats) {
    const std::string_view label = std::string_view(name).substr(std::size("num"));
    lines.push_back(fmt::format("N_{}: {}", label == "calls" ? "called" : label, stats.*member));
  }
  lines.push_back("unique indices / requested indices: " +
                  ratio(stats.num_unique_indices, stats.num_requested_indices));
  lines.push_back("unique misses / requested indices: " +
                  ratio(stats.num_unique_misses, stats.num_requested_indices));
}

Lines cached_inference_lines(const Flags& flags, const Result& result) {
  const UvmCacheStats& stats = result.counters->uvm_cache_stats;
  const Traffic& traffic = result.counters->traffic;
  Lines lines = exchange_lines(result);
  const auto add_mean = [&](const char* label, const std::string& mean) {
    lines.push_back(fmt::format("{} -- mean: {}", label, mean));
  };
  add_mean("input_indices", python_float(per_batch(result, stats.num_requested_indices)));
  if (stats.num_unique_indices > 0) {  // A direct-mapped cache does not count them.
    add_mean("unique_indices", python_float(per_batch(result, stats.num_unique_indices)));
    add_mean("unique_miss_rate", ratio(traffic.rows_inserted, stats.num_unique_indices));
  }
  if (flags.is_on("record_cache_miss_counter")) add_miss_counters(stats, lines);
  if (flags.is_on("record_tablewise_cache_miss")) {
    std::vector<std::string> misses;
    for (const TableTraffic& table : traffic.tables) misses.push_back(std::to_string(table.misses));
    lines.push_back(fmt::format("table_wise_cache_miss: [{}]", joined(misses)));
  }
  if (flags.is_on("gather_uvm_cache_stats")) add_uvm_cache_stats(stats, lines);
  const Volume volume(flags, {all_tables(flags, true)}, result);
  lines.push_back(forward_lxu_line(flags, volume, result, fill_rate(volume, result)));
  return lines;
}

bool is_direct_mapped(const Flags& flags) {
  const std::int64_t ways = flags.integer("cache_assoc");
  if (ways == 32) return false;
  if (ways != 1) {
    refuse("--cache-assoc {}: a set has 1 way, or 32 for the lanes of an NVIDIA warp", ways);
  }
  if (flags.text("cache_algorithm") == "lfu") {
    refuse("--cache-algorithm lfu needs --cache-assoc 32: one way leaves no victim to choose");
  }
  if (flags.is_on("record_cache_miss_counter")) {
    refuse(
        "--record-cache-miss-counter counts distinct keys, which --cache-assoc 1 never finds; use "
        "--gather-uvm-cache-stats or --record-tablewise-cache-miss");
  }
  return true;
}

Translation translate_nbit_cache(const Flags& flags) {
  const TbeLines lines(flags, Module::kInference);
  NativeLine cached = with_warm_cache(flags, lines);
  if (is_direct_mapped(flags)) cached.set("policy", "direct", "cache_assoc");
  return {{{"fwd", lines.over({all_tables(flags, false)}),
            std::bind_front(uncached_inference_lines, flags)},
           {"prefetch", cached, std::bind_front(cached_inference_lines, flags)}}};
}

}  // namespace

Subcommand cache() {
  return {"cache", "Train UVM tables, without a cache and with one",
          concatenated({tbe_parameters(Module::kTraining),
                        {{"cache_precision", Kind::kText, "",
                          "The type of cached rows: fp32, fp16, bf16 (default: the weights')"},
                         {"long_index", Kind::kSwitch, "", "No effect, as in FBGEMM"}}}),
          translate_cache, "--num-tables 4 --cache-algorithm lfu --cache-load-factor 0.1"};
}

Subcommand nbit_cache() {
  return {"nbit-cache", "Look up quantised UVM tables, without a cache and with one",
          concatenated(
              {tbe_parameters(Module::kInference),
               {{"cache_assoc", Kind::kInteger, "32", "Ways per set: 32, or 1 for direct-mapped"},
                {"record_cache_miss_counter", Kind::kSwitch, "", "Print the distinct misses"},
                {"record_tablewise_cache_miss", Kind::kSwitch, "", "Print each table's misses"},
                {"gather_uvm_cache_stats", Kind::kSwitch, "", "Print the six uvm_cache_stats"}}}),
          translate_nbit_cache, "--num-tables 4 --cache-assoc 1 --gather-uvm-cache-stats"};
}

}  // namespace embcache::bench::fbgemm
