#include "bench/plan/recommend.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "bench/spec/cache.h"

namespace embcache::bench::plan {
namespace {

constexpr std::size_t kListsPerGoal = 3;

struct Move {
  int table;
  double saving;  // Misses for a target, and host bytes for a budget.
  double extra_bytes;
};

struct Forecast {
  std::vector<int> hbm_tables;
  double loss;  // HBM for a target, and host bytes for a budget.
};

std::optional<Forecast> forecast_from(const Point& point, const Goal& goal,
                                      const TablesOptions& tables, std::int64_t lookups) {
  const double slot_bytes = static_cast<double>(point.footprint.memory.row_bytes) /
                            static_cast<double>(point.setup.slots());
  auto hbm = static_cast<double>(point.hbm_bytes() - point.footprint.memory.row_bytes);
  double left = 0;
  std::vector<Move> moves;
  for (int t = 0; t < std::ssize(tables.tables); ++t) {
    if (!tables.tables[t].is_cached) continue;
    const TableCost& cost = point.cost.tables[t];
    const double held = slot_bytes * static_cast<double>(point.cost.resident[t]);
    const bool is_paid_for = tables.tables[t].placement == Placement::kDevice;
    moves.push_back({t, static_cast<double>(goal.hit_rate ? cost.misses() : cost.host_bytes_read),
                     static_cast<double>(is_paid_for ? 0 : weight_bytes(tables, t)) - held});
    hbm += held;
    left += moves.back().saving;
  }
  std::ranges::stable_sort(moves, {}, [](const Move& move) {
    return move.extra_bytes <= 0 ? move.extra_bytes : move.extra_bytes / (move.saving + 1e-9);
  });

  const auto budget = static_cast<double>(goal.budget.value_or(SIZE_MAX));
  const double allowed = (1 - goal.hit_rate.value_or(1)) * static_cast<double>(lookups);
  std::vector<int> kept;
  for (const Move& move : moves) {
    const bool is_useful = move.saving > 0 && left > allowed && hbm + move.extra_bytes <= budget;
    if (move.extra_bytes > 0 && !is_useful) continue;
    kept.push_back(move.table);
    hbm += move.extra_bytes;
    left -= move.saving;
  }
  if (kept.empty() || kept.size() == moves.size() || hbm > budget ||
      (goal.hit_rate && left > allowed)) {
    return std::nullopt;
  }
  std::ranges::sort(kept);
  return Forecast{kept, goal.hit_rate ? hbm : left};
}

// As if its cache held nothing, which is where a budget below every point starts from.
Point emptied(Point point, const TablesOptions& tables, const UseLog& log) {
  for (std::size_t t = 0; t < tables.tables.size(); ++t) {
    const std::int64_t lookups = log.tables()[t].lookups;
    const auto width = static_cast<std::int64_t>(row_bytes(tables.dtype, tables.tables[t].dim));
    point.cost.tables[t] = {.capacity_misses = lookups, .host_bytes_read = lookups * width};
    point.cost.resident[t] = 0;
  }
  return point;
}

// A few promising lists of tables to keep wholly in HBM, for a replay to judge. None is empty, and
// each leaves a table to cache. `points` have every table cached.
//
// A point says how much of the cache each table held, and what it still cost. Moving a table to HBM
// frees the first and saves the second, while the others carry on about as they were. So each point
// poses a knapsack problem, and the best greedy answers over all points are worth a replay.
std::vector<std::vector<int>> promising_hbm_tables(const Goal& goal,
                                                   const std::vector<Point>& points,
                                                   const TablesOptions& tables, const UseLog& log) {
  if (points.empty()) return {};
  std::multimap<double, std::vector<int>> by_loss;
  const auto consider = [&](const Point& point) {
    if (auto forecast = forecast_from(point, goal, tables, log.lookups())) {
      by_loss.emplace(forecast->loss, std::move(forecast->hbm_tables));
    }
  };
  std::ranges::for_each(points, consider);
  consider(emptied(*std::ranges::min_element(points, {}, &Point::hbm_bytes), tables, log));

  std::vector<std::vector<int>> lists;
  for (const auto& [loss, list] : by_loss) {
    if (lists.size() == kListsPerGoal) break;
    if (std::ranges::find(lists, list) == lists.end()) lists.push_back(list);
  }
  return lists;
}

// A target's HBM is found to within this factor.
constexpr double kResolution = 1.01;
// Beyond this a cache is nearly all empty, and only its replay's memory grows.
constexpr std::int64_t kMostSlotsPerUsedRow = 16;

// A contender is a setup whose size is still open.
class Search {
 public:
  Search(const Goal& goal, const std::vector<Point>& curves, Sizer sizer, Replayer& replayer,
         bool is_exact)
      : goal_(goal),
        sizer_(sizer),
        replayer_(replayer),
        tables_(replayer.tables()),
        is_exact_(is_exact) {
    for (const Point& point : curves) {
      if (policies_.empty() || policies_.back().policy != point.setup.policy) {
        policies_.push_back(point.setup);
      }
      if (std::optional<Point> again = sized(point.setup)) {
        again->cost = point.cost;
        known_.push_back(*again);
      }
    }
  }

  Recommendation run() {
    const Point uncached = without_cache();
    std::size_t least_bytes = uncached.hbm_bytes();
    for (Setup smallest : policies_) {
      smallest.options.sets = 1;
      cap_staging(smallest, 0);
      if (const auto point = sized(smallest)) {
        least_bytes = std::min(least_bytes, point->hbm_bytes());
      }
    }
    offer(uncached);
    for (const Point& point : known_) {
      const bool has_load_factor = point.setup.options.sets <= full_sets(point.setup);
      if (has_load_factor && !(is_exact_ && point.cost.error)) offer(point);
    }

    const bool reads_nothing = best_ && best_->cost.total.host_bytes_read == 0;
    if (goal_.budget && !reads_nothing) {
      for (const Point& point : try_at(policies_, *goal_.budget)) known_.push_back(point);
      try_at(contenders_for({.budget = goal_.budget}), *goal_.budget);
    }
    if (goal_.hit_rate) {
      const std::vector<Setup> contenders = contenders_for(goal_);
      if (goal_.budget) try_at(contenders, *goal_.budget);
      shrink(contenders);
    }
    if (best_ && best_->cost.error) {
      best_->cost = replayer_.run({{.setup = best_->setup, .is_exact = true}})[0];
    }
    return {
        .meets_goal = best_ && meets_target(*best_), .point = best_, .least_bytes = least_bytes};
  }

 private:
  std::optional<Point> sized(const Setup& setup) const {
    const TablesOptions tables = setup.applied_to(tables_);
    const std::optional<Footprint> footprint = sizer_(tables, setup.options);
    if (!footprint) return std::nullopt;
    return Point{.setup = setup, .footprint = *footprint, .table_bytes = hbm_weight_bytes(tables)};
  }

  Point without_cache() const {
    Point point = {.cost = {.tables = std::vector<TableCost>(tables_.tables.size())}};
    for (int t = 0; t < std::ssize(tables_.tables); ++t) {
      if (tables_.tables[t].is_cached) point.setup.hbm_tables.push_back(t);
    }
    point.table_bytes = hbm_weight_bytes(point.setup.applied_to(tables_));
    return point;
  }

  // At a load factor of 1.
  std::int64_t full_sets(const Setup& setup) const {
    return sets_for_load_factor(setup.applied_to(tables_), setup.options.policy, 1);
  }

  void cap_staging(Setup& setup, std::size_t bytes) const {
    if (!goal_.caps_staging || !stages_rows(setup.options.policy)) return;
    const std::size_t left = bytes - std::min(bytes, hbm_weight_bytes(setup.applied_to(tables_)));
    setup.options.max_staging_bytes =
        staging_share(setup.options.policy, static_cast<std::int64_t>(left));
  }

  std::optional<Point> largest_within(Setup setup, std::size_t bytes) const {
    cap_staging(setup, bytes);
    std::int64_t used_rows = replayer_.log().distinct_rows();
    for (const int t : setup.hbm_tables) used_rows -= std::ssize(replayer_.log().tables()[t].rows);
    const int ways = ways_of(setup.options.policy);
    std::int64_t most =
        std::min({full_sets(setup), kMaxSlots / ways, used_rows * kMostSlotsPerUsedRow / ways + 1});
    std::optional<Point> largest;
    for (std::int64_t least = 1; least <= most;) {
      setup.options.sets = least + (most - least) / 2;
      std::optional<Point> point = sized(setup);
      if (point && point->hbm_bytes() <= bytes) {
        largest = std::move(point);
        least = setup.options.sets + 1;
      } else {
        most = setup.options.sets - 1;
      }
    }
    return largest;
  }

  std::vector<Setup> contenders_for(const Goal& goal) const {
    std::vector<Setup> contenders = policies_;
    for (const auto& kept : promising_hbm_tables(goal, known_, tables_, replayer_.log())) {
      for (const Setup& policy : policies_) contenders.emplace_back(policy).hbm_tables = kept;
    }
    return contenders;
  }

  // Replays each contender that fits, at the largest size that does.
  std::vector<Point> try_at(const std::vector<Setup>& contenders, std::size_t bytes) {
    std::vector<Point> points;
    std::vector<Replay> replays;
    for (const Setup& contender : contenders) {
      if (std::optional<Point> point = largest_within(contender, bytes)) {
        replays.push_back({.setup = point->setup, .is_exact = is_exact_});
        points.push_back(std::move(*point));
      }
    }
    const std::vector<Cost> costs = replayer_.run(replays);
    for (std::size_t i = 0; i < points.size(); ++i) {
      points[i].cost = costs[i];
      offer(points[i]);
    }
    return points;
  }

  // Bisects on HBM. Once one contender meets the target at some size, those that do not are out.
  void shrink(std::vector<Setup> contenders) {
    std::erase_if(contenders, [&](const Setup& setup) {
      std::int64_t cold = 0;
      for (const TableUses& table : replayer_.log().tables()) cold += table.cold_lookups;
      for (const int t : setup.hbm_tables) cold -= replayer_.log().tables()[t].cold_lookups;
      return !reaches_target(cold);
    });
    if (!best_ || !meets_target(*best_)) return;
    double too_few = 1;
    for (bool is_first = true;; is_first = false) {
      const auto enough = static_cast<double>(best_->hbm_bytes());
      if (enough <= too_few * kResolution + 1) return;
      const double bytes =
          is_first ? enough / kResolution : std::max(enough / 2, std::sqrt(too_few * enough));
      std::vector<Setup> survivors;
      for (const Point& point : try_at(contenders, static_cast<std::size_t>(bytes))) {
        if (meets_target(point)) survivors.push_back(point.setup);
      }
      if (survivors.empty()) {
        if (is_first) return;
        too_few = bytes;
      } else {
        contenders = survivors;
      }
    }
  }

  bool reaches_target(std::int64_t misses) const {
    return hit_rate_of(misses, replayer_.log().lookups()) >= goal_.hit_rate.value_or(0);
  }

  // A sample must do so with its error to spare.
  bool meets_target(const Point& point) const {
    return !goal_.hit_rate || reaches_target(point.cost.total.misses() +
                                             (point.cost.error ? point.cost.error->misses : 0));
  }

  // The lowest is the best.
  std::tuple<bool, std::size_t, std::size_t> rank_of(const Point& point) const {
    const TableCost& total = point.cost.total;
    if (!goal_.hit_rate) return {false, total.host_bytes_read, point.hbm_bytes()};
    if (meets_target(point)) return {false, point.hbm_bytes(), total.host_bytes_read};
    return {true, total.misses(), point.hbm_bytes()};
  }

  void offer(const Point& point) {
    if (point.hbm_bytes() > goal_.budget.value_or(SIZE_MAX)) return;
    if (!best_ || rank_of(point) < rank_of(*best_)) best_ = point;
  }

  Goal goal_;
  Sizer sizer_;
  Replayer& replayer_;
  const TablesOptions& tables_;
  bool is_exact_;
  std::vector<Setup> policies_;
  std::vector<Point> known_;  // With every table cached.
  std::optional<Point> best_;
};

}  // namespace

Recommendation recommend(const Goal& goal, const std::vector<Point>& curves, Sizer sizer,
                         Replayer& replayer) {
  Recommendation found = Search(goal, curves, sizer, replayer, /*is_exact=*/false).run();
  if (found.meets_goal) return found;
  // A sample may have misled the search. Without one, this repeats no replay.
  return Search(goal, curves, sizer, replayer, /*is_exact=*/true).run();
}

}  // namespace embcache::bench::plan
