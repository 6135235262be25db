#include <fmt/core.h>

#include <algorithm>

#include "base/aligned.h"
#include "base/text.h"
#include "bench/plan/advice.h"
#include "bench/plan/writers.h"
#include "profiling/analysis/text.h"

namespace embcache::bench::plan {
namespace {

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
  const CacheMemory& memory = point.bill.memory;
  Cells cells = {{"policy", point.setup.policy},
                 {"slots", std::to_string(point.setup.slots())},
                 {"load factor", fmt::format("{}", plan.load_factor(point.setup))},
                 {"rows", byte_size(memory.row_bytes)},
                 {"metadata", byte_size(memory.metadata_bytes)},
                 {"scratch", byte_size(memory.scratch_bytes)},
                 {"staging", byte_size(memory.staging_bytes)},
                 {"total", byte_size(memory.total())}};
  if (const auto theirs = fbgemm_bill(plan.tables, point.setup.options)) {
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
