#include "bench/policies/comparison.h"

#include <fmt/core.h>

#include "base/error.h"
#include "bench/plan/optimum.h"
#include "bench/suites/cache_choice.h"
#include "bench/suites/replay.h"

namespace embcache::bench::policies {
namespace {

// The fewest that `sets_for_bytes` gives these sets for.
std::int64_t bytes_for_lru(const TablesOptions& tables, std::int64_t sets) {
  const auto holds = [&](std::int64_t bytes) {
    try {
      return sets_for_bytes(tables, {}, bytes) >= sets;
    } catch (const UsageError&) {
      return false;
    }
  };
  std::int64_t too_few = 0;
  for (std::int64_t step = std::int64_t{1} << 48; step > 0; step /= 2) {
    if (!holds(too_few + step)) too_few += step;
  }
  return too_few + 1;
}

}  // namespace

std::vector<Row> compare_on(const Case& one, const BatchSource& source, std::int64_t lookahead) {
  const Tables tables({.threads = 1},
                      {.tables = {{source.shape.table_rows[0], 128}}, .has_weights = false});
  // Empty where the policy does not fit.
  const auto run = [&](const std::string& policy, const char* size_name,
                       std::int64_t size) -> std::optional<Result> {
    Arguments arguments = {{"policy", {policy}}, {size_name, {std::to_string(size)}}};
    if (policy == "lookahead") arguments["lookahead"] = {std::to_string(lookahead)};
    Result result;
    result.config.set("weights_precision", "fp32");
    CacheOptions options;
    try {
      options = CacheChoice::all_in(arguments)[0].apply(tables.options(), source.shape, result);
    } catch (const UsageError&) {
      return std::nullopt;
    }
    replay(source, tables, options, result);
    return result;
  };

  const plan::UseLog uses(source, tables.options());
  std::vector<Row> rows;
  for (const double load_factor : one.load_factors) {
    Row row = {.name = one.name,
               .load_factor = load_factor,
               .sets = sets_for_load_factor(tables.options(), Policy::kLru, load_factor)};
    row.bytes = bytes_for_lru(tables.options(), row.sets);
    for (const std::string policy : {"lru", "lfu", "adaptive", "lookahead"}) {
      const Result result = run(policy, "cache_sets", row.sets).value();
      row.equal_slots[policy] = result.counters->traffic.host_rows_read;
      row.lookups_per_second[policy] = result.lookups_per_second.value_or(0);
      if (const auto capped = policy == "lru" ? result : run(policy, "cache_bytes", row.bytes)) {
        row.equal_bytes[policy] = capped->counters->traffic.host_rows_read;
      }
    }
    row.equal_slots["optimum"] =
        plan::optimum(uses, tables.options(), ways_of(Policy::kLru), row.sets).total.host_rows_read;
    if (row.equal_slots["lru"] == 0) {
      refuse("lru reads no row in the second half of {}, so there is nothing to compare", one.name);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace embcache::bench::policies
