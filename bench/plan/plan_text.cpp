#include <fmt/core.h>

#include <algorithm>

#include "base/aligned.h"
#include "base/text.h"
#include "bench/plan/writers.h"
#include "profiling/analysis/text.h"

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
  const CacheMemory& memory = point.footprint.memory;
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
                   point.footprint.estimated_bytes > 0
                       ? fmt::format(" ({} estimated)", byte_size(point.footprint.estimated_bytes))
                       : "")},
      {"hit rate", fmt::format("{:.2f}%, by exact replay", 100 * plan.hit_rate(point.cost))},
      {"link time", fmt::format("an estimated {:.2f} us a batch, for {} a batch",
                                plan.link_us_per_batch(point.cost),
                                byte_size(point.cost.total.host_bytes_read / plan.batches))}};
  return advice;
}

constexpr std::size_t kTablesShown = 12;
constexpr std::size_t kSizesShown = 8;

std::string percent(std::int64_t part, std::int64_t whole) {
  if (whole == 0) return "-";
  return fmt::format("{:.2f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

Cells traffic_row(const Plan& plan, const Point& point) {
  const TableCost& total = point.cost.total;
  const Cost& best = plan.optimum_for(point.setup);
  const auto& error = point.cost.error;
  const auto rows_of = [](const Cost& cost) {
    return std::to_string(cost.total.host_rows_read) +
           (cost.error ? fmt::format(" +-{}", cost.error->host_rows_read) : "");
  };
  return {{"policy", point.setup.policy},
          {"slots", std::to_string(point.setup.slots())},
          {"hit rate", percent(plan.lookups - total.misses(), plan.lookups) +
                           (error ? " +-" + percent(error->misses, plan.lookups) : "")},
          {"cold", std::to_string(total.cold_misses)},
          {"capacity", std::to_string(total.capacity_misses)},
          {"conflict", std::to_string(total.conflict_misses)},
          {"host rows", rows_of(point.cost)},
          {"optimum", rows_of(best)},
          {"host bytes", byte_size(total.host_bytes_read)},
          {"est. us/batch", fmt::format("{:.2f}", plan.link_us_per_batch(point.cost))}};
}

Cells memory_row(const Plan& plan, const Point& point) {
  const CacheMemory& memory = point.footprint.memory;
  Cells cells = {{"policy", point.setup.policy},
                 {"slots", std::to_string(point.setup.slots())},
                 {"load factor", fmt::format("{}", plan.load_factor(point.setup))},
                 {"rows", byte_size(memory.row_bytes)},
                 {"metadata", byte_size(memory.metadata_bytes)},
                 {"scratch", byte_size(memory.scratch_bytes)},
                 {"staging", byte_size(memory.staging_bytes)},
                 {"total", byte_size(memory.total())}};
  if (const auto theirs = fbgemm_footprint(plan.tables, point.setup.options)) {
    cells.emplace_back("FBGEMM metadata", byte_size(theirs->memory.metadata_bytes));
    cells.emplace_back("FBGEMM total", byte_size(theirs->memory.total()));
  }
  return cells;
}

void write_points(const Plan& plan, const char* title, Cells (*row_of)(const Plan&, const Point&),
                  std::ostream& out) {
  std::vector<Cells> rows;
  for (const Curve& curve : plan.curves) {
    for (const Point& point : curve.points) rows.push_back(row_of(plan, point));
  }
  out << '\n' << title << '\n';
  write_aligned(std::move(rows), out);
}

// Of the curve that reads least, for the tables that read most.
void write_table_curves(const Plan& plan, std::ostream& out) {
  const Curve& curve = *std::ranges::min_element(plan.curves, {}, [](const Curve& one) {
    return one.points[one.points.size() / 2].cost.total.host_bytes_read;
  });
  std::vector<std::size_t> order;
  for (std::size_t t = 0; t < plan.summaries.size(); ++t) {
    if (plan.tables.tables[t].is_cached) order.push_back(t);
  }
  if (order.size() < 2) return;
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t t) {
    return curve.points[curve.points.size() / 2].cost.tables[t].host_bytes_read;
  });

  std::vector<Cells> rows;
  const std::size_t sizes = std::min(curve.points.size(), kSizesShown);
  for (const std::size_t t : std::span(order).first(std::min(order.size(), kTablesShown))) {
    const TableSummary& table = plan.summaries[t];
    const std::string name = printable(table.name);
    rows.push_back(
        {{"table", fmt::format("{}{}{}", t, name.empty() ? "" : ": ", cut_short(name, 24))},
         {"weights", byte_size(weight_bytes(plan.tables, t))},
         {"lookups", std::to_string(table.lookups)}});
    for (std::size_t i = 0; i < sizes; ++i) {
      const Point& point =
          curve.points[i * (curve.points.size() - 1) / std::max<std::size_t>(sizes - 1, 1)];
      rows.back().emplace_back(
          std::to_string(point.setup.slots()),
          percent(table.lookups - point.cost.tables[t].misses(), table.lookups));
    }
  }
  out << fmt::format("\nHit rate under {}, by table and by the shared cache's slots\n",
                     curve.policy);
  write_aligned(std::move(rows), out);
  if (order.size() > kTablesShown) {
    out << fmt::format("... and {} that read less; --json and --html have all\n",
                       order.size() - kTablesShown);
  }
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
        fmt::format("cache_load_factor={}, {}{}", plan.load_factor(point->setup),
                    info_of(options.policy).fbgemm_settings,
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
      has_allowance |= point.footprint.estimated_bytes > 0;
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

void write_plan_text(const Plan& plan, std::ostream& out) {
  out << headline_of(plan) << '\n';
  write_points(plan, "Misses and link traffic", traffic_row, out);
  write_points(plan, "HBM", memory_row, out);
  write_table_curves(plan, out);
  out << '\n';
  for (const std::string& note : notes_of(plan)) out << printable(note) << '\n';
  for (const Advice& advice : advice_of(plan)) {
    out << '\n' << advice.heading << '\n';
    for (const auto& [label, text] : advice.facts) out << fmt::format("  {:<22}{}\n", label, text);
  }
}

}  // namespace embcache::bench::plan
