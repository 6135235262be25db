#include "bench/nightly/counter_changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.h"
#include "bench/results/counter_names.h"

namespace embcache::bench {
namespace {

using NameSet = std::set<std::string_view>;

const NameSet kMissCounters = {"misses", "host_rows_read", "host_bytes_read"};
// A better policy can have more of these, so they count only if the above are unchanged.
const NameSet kFbgemmMissCounters = {"num_unique_misses", "num_conflict_unique_misses",
                                     "num_conflict_misses"};
const NameSet kWriteCounters = {"rows_written_back", "host_bytes_written"};
// No cache can change these.
const NameSet kRequestCounters = {
    "num_calls", "num_requested_indices", "num_unique_indices", "lookups",
    "pruned",    "out_of_range"};

}  // namespace

std::vector<CounterChange> counter_changes(const Counters& before, const Counters& after) {
  std::vector<CounterChange> changes;
  const auto add = [&](std::string name, std::int64_t was, std::int64_t is) {
    if (was != is) changes.push_back({std::move(name), was, is});
  };
  for (const auto& [name, member] : kTraffic)
    add(name, before.traffic.*member, after.traffic.*member);
  for (const auto& [name, member] : kUvmCacheStats) {
    add(name, before.uvm_cache_stats.*member, after.uvm_cache_stats.*member);
  }
  const std::vector<TableTraffic>& were = before.traffic.tables;
  const std::vector<TableTraffic>& are = after.traffic.tables;
  if (!changes.empty()) return changes;  // The tables then only repeat the totals.
  add("tables", std::ssize(were), std::ssize(are));
  for (std::size_t i = 0; i < std::min(were.size(), are.size()); ++i) {
    add(fmt::format("tables[{}].hits", i), were[i].hits, are[i].hits);
    add(fmt::format("tables[{}].misses", i), were[i].misses, are[i].misses);
  }
  return changes;
}

CounterJudgement judgement_of(const std::vector<CounterChange>& changes) {
  const auto any = [&](const NameSet& names, auto order) {
    return std::ranges::any_of(changes, [&](const CounterChange& change) {
      return names.contains(change.name) && order(change.after, change.before);
    });
  };
  const NameSet& misses =
      any(kMissCounters, std::not_equal_to()) ? kMissCounters : kFbgemmMissCounters;
  const bool misses_more = any(misses, std::greater());
  const bool misses_less = any(misses, std::less());
  const bool is_worse = misses_more || any(kWriteCounters, std::greater()) ||
                        any(kRequestCounters, std::not_equal_to());
  const bool is_better = !is_worse && (misses_less || any(kWriteCounters, std::less()));
  return {is_better, is_better ? misses_less : misses_more};
}

std::string listed_changes(const std::vector<CounterChange>& changes) {
  constexpr std::size_t kShown = 6;
  std::vector<std::string> parts;
  for (const CounterChange& change : changes) {
    if (parts.size() == kShown) {
      parts.push_back(fmt::format("and {} more", changes.size() - kShown));
      break;
    }
    parts.push_back(fmt::format("{} {} -> {}", change.name, change.before, change.after));
  }
  return joined(parts);
}

}  // namespace embcache::bench
