#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/aligned.h"
#include "bench/policies/comparison.h"

namespace embcache::bench::policies {
namespace {

constexpr std::array kCompared = {"lfu", "adaptive", "lookahead", "optimum"};

// Of a policy's figure over `lru`'s, in the rows that have one.
struct Ratios {
  template <typename Figures>
  Ratios(const std::vector<Row>& rows, Figures Row::*figures, const std::string& policy) {
    double logs = 0;
    for (const Row& row : rows) {
      if (!(row.*figures).contains(policy)) continue;
      const double ratio = static_cast<double>((row.*figures).at(policy)) /
                           static_cast<double>((row.*figures).at("lru"));
      logs += std::log(ratio);
      worst = std::max(worst, ratio);
      ++count;
    }
    geometric_mean = count > 0 ? std::exp(logs / static_cast<double>(count)) : 0;
  }

  double geometric_mean = 0;
  double worst = 0;
  std::size_t count = 0;
};

Cells cells_of(const std::string& label, const std::vector<Row>& rows, double Ratios::*figure) {
  Cells cells = {{"case", label}};
  for (const auto& [figures, suffix] :
       {std::pair(&Row::equal_slots, ""), {&Row::equal_bytes, " (bytes)"}}) {
    for (const std::string policy : kCompared) {
      if (policy == "optimum" && figures == &Row::equal_bytes) continue;
      const Ratios ratios(rows, figures, policy);
      cells.emplace_back(policy + suffix, ratios.count == rows.size()
                                              ? fmt::format("{:.3f}", ratios.*figure)
                                              : "too large");
    }
  }
  return cells;
}

}  // namespace

void write_comparison_text(const std::vector<Group>& groups, std::ostream& out) {
  out << "Host rows against lru's, at equal slots and at equal total bytes (rows, metadata and "
         "staging).\n";
  for (const auto& [name, rows] : groups) {
    std::vector<Cells> table;
    table.reserve(rows.size() + 2);
    for (const Row& row : rows) {
      table.push_back(
          cells_of(fmt::format("{} at {}", row.name, row.load_factor), {row}, &Ratios::worst));
    }
    table.push_back(cells_of("geometric mean", rows, &Ratios::geometric_mean));
    table.push_back(cells_of("worst case", rows, &Ratios::worst));
    out << fmt::format("\nThe {} cases:\n", name);
    write_aligned(std::move(table), out);
    const auto time_of = [&, &rows = rows](const char* policy) {
      return 1 / Ratios(rows, &Row::lookups_per_second, policy).geometric_mean;
    };
    out << fmt::format(
        "A prefetch's time over lru's, on one CPU thread: lfu {:.1f}, adaptive {:.1f}, lookahead "
        "{:.1f}\n",
        time_of("lfu"), time_of("adaptive"), time_of("lookahead"));
  }
}

void write_comparison_json(const std::vector<Group>& groups, std::ostream& out) {
  nlohmann::ordered_json json = {{"schema_version", 1}};
  for (const auto& [name, rows] : groups) {
    for (const Row& row : rows) {
      json[name]["cases"].push_back({{"name", row.name},
                                     {"cache_load_factor", row.load_factor},
                                     {"cache_sets", row.sets},
                                     {"cache_bytes", row.bytes},
                                     {"equal_slots", row.equal_slots},
                                     {"equal_bytes", row.equal_bytes},
                                     {"lookups_per_second", row.lookups_per_second}});
    }
    for (const auto& [figures, key] :
         {std::pair(&Row::equal_slots, "equal_slots"), {&Row::equal_bytes, "equal_bytes"}}) {
      for (const char* policy : kCompared) {
        const Ratios ratios(rows, figures, policy);
        if (ratios.count < rows.size()) continue;
        json[name][key][policy] = {{"geometric_mean", ratios.geometric_mean},
                                   {"worst", ratios.worst}};
      }
    }
  }
  out << json.dump(2) << '\n';
}

}  // namespace embcache::bench::policies
