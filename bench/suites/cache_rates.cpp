#include "bench/suites/cache_rates.h"

#include <algorithm>

#include "bench/suites/trial.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

// Per batch.
struct StepBytes {
  double rows = 0;  // As FBGEMM counts them: every row asked for, and its elements alone.
  double output = 0;
  double uncached_over_link = 0;  // Whole rows.
};

StepBytes bytes_of(const TablesOptions& tables, const StepOptions& options,
                   std::span<const HostBatch> batches) {
  StepBytes bytes;
  for (const HostBatch& batch : batches) {
    const std::int64_t samples = batch.samples(tables.tables.size());
    const auto start_of = [&](std::size_t t) {
      return batch.indices.begin() + batch.offsets[t * samples];
    };
    for (std::size_t t = 0; t < tables.tables.size(); ++t) {
      const TableSpec& table = tables.tables[t];
      const auto rows = static_cast<double>(
          std::count_if(start_of(t), start_of(t + 1), [](std::int64_t row) { return row >= 0; }));
      bytes.rows += rows * table.dim * detail::element_bits(tables.dtype) / 8;
      bytes.output +=
          static_cast<double>(samples) * table.dim * detail::element_bytes(options.output_type);
      if (table.placement != Placement::kDevice && !(options.cache && table.is_cached)) {
        bytes.uncached_over_link += rows * static_cast<double>(row_bytes(tables.dtype, table.dim));
      }
    }
  }
  const auto count = static_cast<double>(batches.size());
  return {bytes.rows / count, bytes.output / count, bytes.uncached_over_link / count};
}

const Timing& stage_time(const Result& result, std::string_view name) {
  return std::ranges::find(result.stages, name, &Stage::name)->time;
}

}  // namespace

void add_step_rates(const TablesOptions& tables, const StepOptions& options,
                    std::span<const HostBatch> batches, const Ceilings& ceilings, Result& result) {
  const StepBytes bytes = bytes_of(tables, options, batches);
  const Timing& lookup = stage_time(result, "lookup");
  const auto add_memory_bandwidth = [&](const char* name, double moved, const Timing& time) {
    add_bandwidth(result, name, moved, time, ceilings.read ? "read" : "copy",
                  ceilings.read.value_or(ceilings.copy));
  };
  const auto is_on_device = [](const TableSpec& table) {
    return table.placement == Placement::kDevice;
  };

  if (ceilings.host_link && !options.cache && std::ranges::none_of(tables.tables, is_on_device)) {
    // The output stays on the device, so only the rows are held to the link's ceiling.
    add_bandwidth(result, "lookup", bytes.uncached_over_link, lookup, "host_link",
                  *ceilings.host_link);
  } else {
    add_memory_bandwidth("lookup", bytes.rows + bytes.output, lookup);
  }
  if ((options.cache || options.optimizer) && options.dense_pieces == 0) {
    add_memory_bandwidth("together", options.optimizer ? 3 * bytes.rows : bytes.rows + bytes.output,
                         *result.time);
  }
  // The counters do not tell a cached table on the device from one behind the link.
  const bool counts_link =
      result.counters && std::ranges::none_of(tables.tables, [&](const TableSpec& table) {
        return table.is_cached && is_on_device(table);
      });
  if (ceilings.host_link && counts_link) {
    const double cached = static_cast<double>(result.counters->traffic.host_bytes_read) /
                          static_cast<double>(batches.size());
    add_bandwidth(result, "host_link", cached + bytes.uncached_over_link, *result.time, "host_link",
                  *ceilings.host_link);
  }

  // A graph also saves launches, which would pass for hiding.
  if (options.depth() == 0 || options.replays_graph) return;
  const double prefetch = stage_time(result, "prefetch").median();
  if (prefetch > 0)
    result.prefetch_hidden = (result.serial_time->median() - result.time->median()) / prefetch;
}

}  // namespace embcache::bench
