#include "bench/plan/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace embcache::bench::plan {
namespace {

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string link_text(const Link& link) {
  if (link.name.empty()) return fmt::format("{:.4g} GB/s", link.gb_per_s);
  return fmt::format("{:.4g} GB/s, {} {}", link.gb_per_s,
                     link.is_from_file ? "as measured in" : "the nominal peak of", link.name);
}

// Such as "0-3, 7".
std::string ranges_of(const std::vector<int>& tables) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < tables.size(); first = ++last) {
    while (last + 1 < tables.size() && tables[last + 1] == tables[last] + 1) ++last;
    ranges.push_back(last > first ? fmt::format("{}-{}", tables[first], tables[last])
                                  : std::to_string(tables[first]));
  }
  return joined(ranges);
}

std::string heading_of(const Goal& goal, const Recommendation& found, std::string_view library) {
  const std::string within = goal.budget ? " within " + byte_size(*goal.budget) : "";
  if (!found.point) {
    return fmt::format("{}: nothing fits{}; the smallest setup takes {} ({} bytes)", library,
                       within, byte_size(found.least_bytes), found.least_bytes);
  }
  if (!goal.hit_rate) return fmt::format("{}: recommended{}", library, within);
  if (found.meets_goal) {
    return fmt::format("{}: recommended for a hit rate of {}{}", library, *goal.hit_rate, within);
  }
  return fmt::format("{}: no setup that was tried reaches a hit rate of {}{}; this is the nearest",
                     library, *goal.hit_rate, within);
}

Advice advice_for(const Plan& plan, const Recommendation& found, std::string_view library) {
  Advice advice = {heading_of(plan.goal, found, library)};
  if (!found.point) return advice;
  const Point& point = *found.point;
  const Setup& setup = point.setup;
  const CacheMemory& memory = point.bill.memory;
  advice.facts = {
      {"cache", setup.policy.empty() ? "none"
                                     : fmt::format("{}, {}, {}", setup.policy,
                                                   counted(setup.options.sets, "set", "sets"),
                                                   counted(setup.slots(), "slot", "slots"))},
      {"tables wholly in HBM", setup.hbm_tables.empty() ? "none" : ranges_of(setup.hbm_tables)},
      {"HBM",
       fmt::format("{}: tables {}, cached rows {}, metadata {}, staging {}, scratch {}{}",
                   byte_size(point.hbm_bytes()), byte_size(point.table_bytes),
                   byte_size(memory.row_bytes), byte_size(memory.metadata_bytes),
                   byte_size(memory.staging_bytes), byte_size(memory.scratch_bytes),
                   point.bill.estimated_bytes > 0
                       ? fmt::format(" ({} estimated)", byte_size(point.bill.estimated_bytes))
                       : "")},
      {"hit rate", fmt::format("{:.2f}%, by exact replay", 100 * plan.hit_rate(point.cost))},
      {"link time", fmt::format("an estimated {:.2f} us a batch, for {} a batch",
                                plan.link_us_per_batch(point.cost),
                                byte_size(point.cost.total.host_bytes_read / plan.batches))}};
  return advice;
}

}  // namespace

std::string headline_of(const Plan& plan) {
  return fmt::format("{} in {}; {} in use in {}", counted(plan.lookups, "lookup", "lookups"),
                     counted(plan.batches, "batch", "batches"),
                     counted(plan.distinct_rows, "row", "rows"),
                     counted(std::ranges::count_if(plan.tables.tables, &TableSpec::is_cached),
                             "cached table", "cached tables"));
}

std::vector<Advice> advice_of(const Plan& plan) {
  if (!plan.recommendation) return {};
  std::vector<Advice> advice = {advice_for(plan, *plan.recommendation, "embcache")};
  if (const auto& point = plan.recommendation->point) {
    advice.back().facts.emplace_back("flags", plan.flags_for(point->setup));
    if (const int ahead = announced_ahead(point->setup.options); ahead > 0) {
      advice.back().facts.emplace_back(
          "needs", fmt::format("batches known {} ahead; if not, leave it out of --policy", ahead));
    }
  }
  if (!plan.for_fbgemm) {
    advice.push_back({"FBGEMM or TorchRec: it has none of these caches"});
    return advice;
  }
  advice.push_back(advice_for(plan, *plan.for_fbgemm, "FBGEMM or TorchRec"));
  if (const auto& point = plan.for_fbgemm->point; point && !point->setup.policy.empty()) {
    const CacheOptions& options = point->setup.options;
    advice.back().facts.emplace_back(
        "settings",
        fmt::format("cache_load_factor={}, cache_algorithm=CacheAlgorithm.{}{}{}",
                    plan.load_factor(point->setup), options.policy == Policy::kLfu ? "LFU" : "LRU",
                    options.policy == Policy::kDirect ? ", cache_assoc=1" : "",
                    is_fbgemm_inference(plan.tables, options) ? " (inference only)" : ""));
  }
  return advice;
}

std::vector<std::string> notes_of(const Plan& plan) {
  std::vector<std::string> notes;
  const double ceiling = hit_rate_of(plan.cold_lookups, plan.lookups);
  if (plan.cold_lookups > 0) {
    notes.push_back(fmt::format(
        "Cold misses alone hold any cache to a hit rate of {:.2f}%{}. --warmup-batches leaves the "
        "first batches out.",
        100 * ceiling,
        ceiling < plan.goal.hit_rate.value_or(0) ? ", so the target needs whole tables in HBM"
                                                 : ""));
  }
  if (std::ranges::any_of(plan.tables.tables, [](const TableSpec& table) {
        return !table.is_cached && table.placement != Placement::kDevice;
      })) {
    notes.emplace_back("Uncached tables in host memory also use the link, and are not counted.");
  }
  notes.push_back(fmt::format("Link time is an estimate: host bytes at {}.", link_text(plan.link)));

  bool is_sampled = false;
  bool has_allowance = false;
  for (const Curve& curve : plan.curves) {
    for (const Point& point : curve.points) {
      is_sampled |= point.cost.error.has_value();
      has_allowance |= point.bill.estimated_bytes > 0;
    }
  }
  notes.emplace_back(has_allowance
                         ? "Memory is exact, except for FBGEMM's scratch and for CUB's "
                           "part of ours, which needs a GPU. Those are estimates."
                         : "Memory is exact, except that FBGEMM's scratch is an estimate.");
  if (is_sampled) {
    notes.emplace_back(
        "A row with +- is estimated from a sample of the sets, and gives a 95% interval.");
  }
  return notes;
}

}  // namespace embcache::bench::plan
