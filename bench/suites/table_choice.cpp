#include "bench/suites/table_choice.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bench/suites/parameters.h"
#include "bench/sweep/table_list.h"
#include "bench/workload/random.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

void place(std::string_view item, TableSpec& table) {
  constexpr std::string_view kCached = "+cache";
  std::string name = lower_case(item);
  table.is_cached = name.ends_with(kCached);
  if (table.is_cached) name.resize(name.size() - kCached.size());
  const std::vector<std::string> names = kPlacements.all();
  if (std::ranges::find(names, name) == names.end()) {
    refuse("--table-placements: {} is not one of {}, with or without +cache", in_quotes(item),
           joined(names));
  }
  table.placement = kPlacements[name];
}

}  // namespace

Parameters table_parameters() {
  return {
      {"embedding_dim", Kind::kInteger, "128", "Columns per row", 1, kMaxDim},
      {"mixed", Kind::kSwitch, "false",
       "Draw each table's width from [dim/2, 3*dim/2), rounded up"},
      {.name = "weights_precision",
       .kind = Kind::kChoice,
       .fallback = "fp32",
       .help = "The type of the rows",
       .choices = kRowTypes.all()},
      {"fp8_exponent_bits", Kind::kInteger, "4", "For fp8 rows", 1, 7},
      {"fp8_exponent_bias", Kind::kInteger, "7", "For fp8 rows", 0, 120},
      {"table_placements", Kind::kText, "",
       "Each table's memory, and whether it is cached, such as 2xhost+cache,managed,29xdevice"}};
}

Parameters placement_parameters() {
  return {{.name = "placement",
           .kind = Kind::kChoice,
           .fallback = "host",
           .help = "Or: cache every table, and keep the weights in this memory",
           .choices = kPlacements.all()},
          {"allow_oversubscription", Kind::kSwitch, "false",
           "Allow more managed memory than the GPU has free, which can hang it"}};
}

void settle_tables(Config& config) {
  if (config.has("table_placements")) config.erase("placement");
  if (config.text("weights_precision") == "fp8") return;
  config.erase("fp8_exponent_bits");
  config.erase("fp8_exponent_bias");
}

void check_table_flags(const Arguments& arguments, const std::vector<Job>& jobs) {
  if (arguments.contains("table_placements")) {
    refuse_any(arguments, {"placement"}, "cannot go with --table-placements; give one");
  }
  refuse_unused(arguments, jobs, {"fp8_exponent_bits", "fp8_exponent_bias"},
                "needs --weights-precision fp8");
}

TablesOptions tables_of(const Config& config, const WorkloadShape& shape, bool has_weights) {
  TablesOptions options = {.dtype = kRowTypes[config.text("weights_precision")],
                           .has_weights = has_weights};
  if (config.has("fp8_exponent_bits")) {
    options.fp8 = {static_cast<int>(config.integer("fp8_exponent_bits")),
                   static_cast<int>(config.integer("fp8_exponent_bias"))};
  }
  const std::int64_t dim = config.integer("embedding_dim");
  const int step = detail::dim_step(options.dtype);
  if (!config.is_on("mixed") && dim % step != 0) {
    refuse("--embedding-dim {} must be a multiple of {} for --weights-precision {}", dim, step,
           config.text("weights_precision"));
  }
  const Placement placement =
      config.has("placement") ? kPlacements[config.text("placement")] : Placement::kHost;
  Random random(Random::kWidths, {config.integer("seed")});
  for (const std::int64_t rows : shape.table_rows) {
    const std::int64_t width =
        config.is_on("mixed")
            ? detail::round_up(std::max<std::int64_t>(dim / 2 + random.below(dim), 1),
                               std::max(step, 4))
            : dim;
    options.tables.push_back({rows, static_cast<std::int32_t>(width), placement});
  }
  if (config.has("table_placements")) {
    auto table = options.tables.begin();
    for (const std::string& item :
         table_list("table_placements", config.text("table_placements"), options.tables.size())) {
      place(item, *table++);
    }
  }
  try {
    Tables::memory_needed(options);
  } catch (const UsageError& error) {
    const bool lists_rows = config.has("requests") || config.has("table_rows");
    refuse("{}; lower {} or --embedding-dim", error.what(),
           lists_rows ? "--table-rows" : "--num-embeddings, --num-tables");
  }
  return options;
}

bool has_cached_table(const TablesOptions& tables) {
  return std::ranges::any_of(tables.tables, &TableSpec::is_cached);
}

void check_managed(const Machine& machine, Result& result) {
  if (machine.gpu() == nullptr || result.config.is_on("allow_oversubscription")) return;
  const std::size_t managed = result.memory.managed_bytes;
  const std::size_t free = machine.gpu()->free_bytes();
  if (managed <= free) return;
  result.error = fmt::format(
      "needs --allow-oversubscription, since {} of managed memory is more than the GPU's free {} "
      "and can hang it",
      byte_size(managed), byte_size(free));
}

}  // namespace embcache::bench
