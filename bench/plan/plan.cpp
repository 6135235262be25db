#include "bench/plan/plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "bench/flags/config.h"
#include "bench/measure/host.h"
#include "bench/run/resolve.h"

namespace embcache::bench::plan {
namespace {

// Halving from the rows in use, in whole 32-way sets so that all policies get the same slots.
std::set<std::int64_t> default_slots(std::int64_t distinct_rows) {
  std::set<std::int64_t> slots;
  for (int halvings = 0; halvings < PlanSpec::kDefaultSizes; ++halvings) {
    slots.insert(32 *
                 std::max<std::int64_t>((std::min(distinct_rows, kMaxSlots) / 32) >> halvings, 1));
  }
  return slots;
}

// Not yet replayed. Without sizes, each has one point of one set.
std::vector<Curve> curves_for(const PlanSpec& spec, const WorkloadShape& shape, const Plan& plan) {
  std::vector<Curve> curves;
  for (CacheSpec cache : spec.caches) {
    if (!cache.has_size()) cache.sets = 1;
    const CacheOptions options =
        cache_options(cache, spec.prefetch, plan.tables, {shape.max_indices, shape.indices});
    const std::string policy = kPolicies.name_of(cache.policy);
    if (curves.empty() || curves.back().policy != policy) {
      curves.push_back({policy, ways_of(options.policy)});
    }
    std::vector<Point>& points = curves.back().points;
    const auto sets_of = [](const Point& point) { return point.setup.options.sets; };
    const auto place = std::ranges::lower_bound(points, options.sets, {}, sets_of);
    if (place == points.end() || sets_of(*place) != options.sets) {
      points.insert(place, {{policy, options}});
    }
  }
  return curves;
}

void give_default_sizes(Curve& curve, std::int64_t distinct_rows) {
  Point point = curve.points.front();
  curve.points.clear();
  for (const std::int64_t slots : default_slots(distinct_rows)) {
    point.setup.options.sets = slots / curve.ways;
    curve.points.push_back(point);
  }
}

// One for each number of ways, at every size that some policy has.
std::vector<Curve> optima_for(const std::vector<Curve>& curves) {
  std::map<int, std::map<std::int64_t, Setup>> setups;
  for (const Curve& curve : curves) {
    for (const Point& point : curve.points) {
      setups[curve.ways].emplace(point.setup.options.sets, point.setup);
    }
  }
  std::vector<Curve> optima;
  for (const auto& [ways, by_sets] : setups) {
    optima.push_back({.ways = ways});
    for (const auto& [sets, setup] : by_sets) optima.back().points.push_back({setup});
  }
  return optima;
}

// What --columns or --tables called each table, or nothing if its items are not one to a table.
std::vector<std::string> table_names(const RequestSpec& requests, std::size_t tables) {
  const bool has_columns = !requests.columns.empty();
  const std::string& items = has_columns ? requests.columns : requests.tables;
  if (items.empty()) return std::vector<std::string>(tables);
  std::vector<std::string> names;
  for (const std::string_view item : split(items, ',')) {
    const std::vector<std::string_view> ends = split(item, '-');
    const auto first = parse_number<int>(ends.front());
    const auto last = parse_number<int>(ends.back());
    if (ends.size() > 2 || !first || !last) {
      names.emplace_back(item);
      continue;
    }
    for (std::int64_t number = *first; number <= *last && names.size() <= tables; ++number) {
      names.push_back(fmt::format("{} {}", has_columns ? "column" : "saved table", number));
    }
  }
  return names.size() == tables ? names : std::vector<std::string>(tables);
}

void summarize(const RequestSpec& requests, const UseLog& log, Plan& plan) {
  const std::vector<std::string> names = table_names(requests, log.tables().size());
  for (const TableUses& table : log.tables()) {
    plan.summaries.push_back({.name = names[plan.summaries.size()],
                              .lookups = table.lookups,
                              .distinct_rows = std::ssize(table.rows)});
    plan.cold_lookups += table.cold_lookups;
  }
  plan.lookups = log.lookups();
  plan.distinct_rows = log.distinct_rows();
  if (plan.lookups == 0) refuse("the measured batches look up no row of a cached table");
}

// A replay checks its whole need, but only once every request has been read.
void check_batch_fits(const BatchSource& source) {
  constexpr std::size_t kLeastPerIndex = 48;
  const std::size_t needed =
      std::max(source.stream_bytes, source.shape.max_indices * kLeastPerIndex);
  const std::size_t available = available_host_bytes();
  if (needed <= available) return;
  refuse(
      "a batch of {} indices needs {} of host memory, but only {} is available; lower --batch-size",
      source.shape.max_indices, byte_size(needed), byte_size(available));
}

void replay_curves(Replayer& replayer, Plan& plan) {
  std::vector<Point*> points;
  std::vector<Replay> replays;
  for (std::vector<Curve>* curves : {&plan.curves, &plan.optima}) {
    for (Curve& curve : *curves) {
      for (Point& point : curve.points) {
        points.push_back(&point);
        replays.push_back({.setup = point.setup, .is_optimum = curve.policy.empty()});
        if (!curve.policy.empty())
          point.footprint = cuda_footprint(plan.tables, point.setup.options);
      }
    }
  }
  std::vector<Cost> costs = replayer.run(replays);
  for (std::size_t i = 0; i < points.size(); ++i) points[i]->cost = std::move(costs[i]);
}

void add_recommendations(Replayer& replayer, Plan& plan) {
  std::vector<Point> points;
  std::vector<Point> fbgemm_points;
  for (const Curve& curve : plan.curves) {
    for (const Point& point : curve.points) {
      points.push_back(point);
      if (fbgemm_footprint(plan.tables, point.setup.options)) fbgemm_points.push_back(point);
    }
  }
  const Sizer ours = [](const TablesOptions& tables, const CacheOptions& options) {
    return std::optional(cuda_footprint(tables, options));
  };
  plan.recommendation = recommend(plan.goal, points, ours, replayer);

  // Its training module has no direct-mapped cache.
  const auto is_direct = [](const Point& point) {
    return ways_of(point.setup.options.policy) == 1;
  };
  if (!std::ranges::all_of(fbgemm_points, is_direct)) std::erase_if(fbgemm_points, is_direct);
  if (fbgemm_points.empty()) return;
  plan.for_fbgemm = recommend(plan.goal, fbgemm_points, fbgemm_footprint, replayer);
}

std::string placement_of(const TableSpec& table) {
  return kPlacements.name_of(table.placement) + (table.is_cached ? "+cache" : "");
}

}  // namespace

double Plan::link_us_per_batch(const Cost& cost) const {
  return static_cast<double>(cost.total.host_bytes_read) / static_cast<double>(batches) /
         (link.gb_per_s * 1e3);
}

const Cost& Plan::optimum_for(const Setup& setup) const {
  const Curve& curve = *std::ranges::find(optima, ways_of(setup.options.policy), &Curve::ways);
  const auto slots_of = [](const Point& point) { return point.setup.slots(); };
  return std::ranges::lower_bound(curve.points, setup.slots(), {}, slots_of)->cost;
}

double Plan::load_factor(const Setup& setup) const {
  const TablesOptions cached = setup.applied_to(tables);
  const double rows = cached_rows(cached);
  // Slots are rounded down, and then up to whole sets. This cuts digits off the highest such
  // factor.
  const double highest = std::min((static_cast<double>(setup.slots()) + 0.99) / rows, 1.0);
  const std::string digits = fmt::format("{:.17f}", highest);
  for (std::size_t length = 3; length <= digits.size(); ++length) {
    const double factor = parse_number<double>(digits.substr(0, length)).value_or(0);
    if (factor > 0 &&
        sets_for_load_factor(cached, setup.options.policy, factor) == setup.options.sets) {
      return factor;
    }
  }
  return static_cast<double>(setup.slots()) / rows;
}

std::string Plan::flags_for(const Setup& setup) const {
  std::vector<std::string> flags;
  if (!setup.policy.empty()) {
    flags.push_back(fmt::format("--policy {} --cache-sets {}", setup.policy, setup.options.sets));
  }
  if (announced_ahead(setup.options) > 0) {
    flags.push_back(fmt::format("--lookahead {}", setup.options.lookahead));
  }
  if (const auto cap = setup.options.max_staging_bytes) {
    flags.push_back(fmt::format("--staging-bytes {}", *cap));
  }
  if (setup.hbm_tables.empty() && !lists_placements) return joined(flags, " ");

  std::vector<std::string> placements;
  const TablesOptions placed = setup.applied_to(tables);
  std::ranges::transform(placed.tables, std::back_inserter(placements), placement_of);
  flags.push_back("--table-placements " + compact_list(placements));
  return joined(flags, " ");
}

Plan make_plan(const PlanSpec& spec, const Link& link, const Warn& warn, const Progress& progress,
               const RequestLog* callers_log) {
  Plan plan = {.config = config_of(spec),
               .lists_placements = !spec.tables.placements.empty(),
               .link = link,
               .goal = {spec.budget, spec.target_hit_rate, !spec.caches[0].staging_bytes}};
  Requests requests(Requests::Use::kCounted, warn, callers_log);
  const BatchSource source = requests.source(requests.resolve(spec, plan.config), spec.threads);
  const WorkloadShape& shape = source.shape;
  plan.config.set("cache_precision",
                  kRowTypes.name_of(spec.prefetch.cache_dtype.value_or(spec.tables.dtype)));
  plan.tables = resolve_tables(spec, shape, /*has_weights=*/false);
  plan.batches = shape.batches - source.warmup_batches;
  plan.curves = curves_for(spec, shape, plan);

  check_batch_fits(source);
  progress(fmt::format("reading {} indices in {} batches", shape.indices, shape.batches));
  const UseLog log(source, plan.tables);
  summarize(spec.requests, log, plan);
  if (!spec.caches[0].has_size()) {
    for (Curve& curve : plan.curves) give_default_sizes(curve, plan.distinct_rows);
  }
  plan.optima = optima_for(plan.curves);

  Replayer replayer(log, plan.tables, {spec.sample, spec.requests.seed}, spec.threads, progress);
  replay_curves(replayer, plan);
  if (plan.goal.budget || plan.goal.hit_rate) add_recommendations(replayer, plan);
  return plan;
}

}  // namespace embcache::bench::plan
