#include "bench/plan/plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "bench/measure/host.h"
#include "bench/suites/cache_choice.h"
#include "bench/suites/parameters.h"
#include "bench/suites/requests.h"
#include "bench/suites/table_choice.h"

namespace embcache::bench::plan {
namespace {

constexpr int kDefaultSizes = 8;

// Halving from the rows in use, in whole 32-way sets so that all policies get the same slots.
std::set<std::int64_t> default_slots(std::int64_t distinct_rows) {
  std::set<std::int64_t> slots;
  for (int halvings = 0; halvings < kDefaultSizes; ++halvings) {
    slots.insert(32 *
                 std::max<std::int64_t>((std::min(distinct_rows, kMaxSlots) / 32) >> halvings, 1));
  }
  return slots;
}

bool gives_sizes(const Arguments& arguments) {
  return arguments.contains("cache_load_factor") || arguments.contains("cache_sets") ||
         arguments.contains("cache_bytes");
}

// Without sizes, each policy comes once, with one set.
std::vector<CacheChoice> choices_in(Arguments arguments) {
  arguments.try_emplace("policy", std::vector{curve_parameters().front().fallback});
  for (const Parameter& parameter : curve_parameters()) {
    const bool is_single = parameter.name == "lookahead" || parameter.name == "staging_bytes";
    if (is_single && values_of(parameter, arguments).size() > 1) {
      refuse("{} takes one value, not a list", flag_of(parameter.name));
    }
  }
  if (!gives_sizes(arguments)) arguments["cache_sets"] = {"1"};
  return CacheChoice::all_in(arguments);
}

// Not yet replayed.
std::vector<Curve> curves_for(const std::vector<CacheChoice>& choices, const WorkloadShape& shape,
                              const Plan& plan) {
  std::vector<Curve> curves;
  for (const CacheChoice& choice : choices) {
    Result result = {.config = plan.config};
    const CacheOptions options = choice.apply(plan.tables, shape, result);
    const std::string& policy = result.config.text("policy");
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
std::vector<std::string> table_names(const Config& config, std::size_t tables) {
  const char* flag = config.has("columns") ? "columns" : "tables";
  if (!config.has(flag)) return std::vector<std::string>(tables);
  std::vector<std::string> names;
  for (const std::string_view item : split(config.text(flag), ',')) {
    const std::vector<std::string_view> ends = split(item, '-');
    const auto first = parse_number<int>(ends.front());
    const auto last = parse_number<int>(ends.back());
    if (ends.size() > 2 || !first || !last) {
      names.emplace_back(item);
      continue;
    }
    for (std::int64_t number = *first; number <= *last && names.size() <= tables; ++number) {
      names.push_back(
          fmt::format("{} {}", config.has("columns") ? "column" : "saved table", number));
    }
  }
  return names.size() == tables ? names : std::vector<std::string>(tables);
}

void summarize(const UseLog& log, Plan& plan) {
  const std::vector<std::string> names = table_names(plan.config, log.tables().size());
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
        if (!curve.policy.empty()) point.bill = gpu_bill(plan.tables, point.setup.options);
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
      if (fbgemm_bill(plan.tables, point.setup.options)) fbgemm_points.push_back(point);
    }
  }
  const Pricing ours = [](const TablesOptions& tables, const CacheOptions& options) {
    return std::optional(gpu_bill(tables, options));
  };
  plan.recommendation = recommend(plan.goal, points, ours, replayer);

  // Its training module has no direct-mapped cache.
  const auto is_direct = [](const Point& point) {
    return ways_of(point.setup.options.policy) == 1;
  };
  if (!std::ranges::all_of(fbgemm_points, is_direct)) std::erase_if(fbgemm_points, is_direct);
  if (fbgemm_points.empty()) return;
  plan.for_fbgemm = recommend(plan.goal, fbgemm_points, fbgemm_bill, replayer);
}

std::string placement_of(const TableSpec& table) {
  const auto entry = std::ranges::find(kPlacements.entries, table.placement,
                                       [](const auto& named) { return named.value; });
  return fmt::format("{}{}", entry->name, table.is_cached ? "+cache" : "");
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
  double rows = 0;
  for (const TableSpec& table : cached.tables) {
    rows += table.is_cached ? static_cast<double>(table.rows) : 0;
  }
  rows = std::max(rows, 1.0);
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
  if (setup.hbm_tables.empty() && !config.has("table_placements")) return joined(flags, " ");

  const std::vector<TableSpec> specs = setup.applied_to(tables).tables;
  std::vector<std::string> runs;
  for (std::size_t first = 0, end = 0; first < specs.size(); first = end) {
    const std::string placement = placement_of(specs[first]);
    while (end < specs.size() && placement_of(specs[end]) == placement) ++end;
    runs.push_back(end - first > 1 ? fmt::format("{}x{}", end - first, placement) : placement);
  }
  flags.push_back("--table-placements " + joined(runs, ","));
  return joined(flags, " ");
}

Parameters curve_parameters() {
  Parameters parameters = cache_parameters();
  for (Parameter& parameter : parameters) {
    if (parameter.name == "policy") {
      parameter.fallback = joined(parameter.choices, ",");
      parameter.help = "A curve for each of these";
    } else if (parameter.name == "cache_load_factor") {
      parameter.help = fmt::format(
          "Slots as a share of the cached tables' rows (default: {} sizes, halving from the rows "
          "in use)",
          kDefaultSizes);
    }
  }
  return parameters;
}

Parameters single_parameters() {
  return concatenated(
      {{{"budget", Kind::kBytes, "", "Recommend a setup within this much HBM, such as 8GiB", 1},
        {"target_hit_rate", Kind::kReal, "", "Recommend the least HBM that reaches this", 0, 1},
        {"link", Kind::kText, "pcie5",
         fmt::format("For the estimate of link time: {}, GB/s, or a GPU bench's JSON",
                     link_names())},
        {"sample", Kind::kReal, "1", "Replay about this share of the sets, and state the error",
         1e-6, 1}},
       request_parameters("Batches run first and not counted (default: 0)"),
       table_parameters(),
       {threads_parameter(), cache_precision_parameter(), pipeline_depth_parameter()}});
}

Plan make_plan(const Arguments& arguments, Config config, const Link& link, const Warn& warn,
               const Progress& progress, const RequestLog* given) {
  const std::vector<CacheChoice> choices = choices_in(arguments);
  Requests requests(arguments, Requests::GeneratedWarmup::kNone, warn, given);
  const WorkloadShape shape = requests.settle(config);
  settle_tables(config);
  config.set_default("cache_precision", config.at("weights_precision"));
  check_table_flags(arguments, {Job{.result = {.config = config}}});

  Plan plan = {.config = config,
               .tables = tables_of(config, shape, /*has_weights=*/false),
               .batches = shape.batches - config.integer("warmup_batches"),
               .link = link};
  if (config.has("budget")) plan.goal.budget = config.integer("budget");
  if (config.has("target_hit_rate")) plan.goal.hit_rate = config.real("target_hit_rate");
  plan.goal.caps_staging = !arguments.contains("staging_bytes");
  plan.curves = curves_for(choices, shape, plan);

  const BatchSource source = requests.source(config);
  check_batch_fits(source);
  progress(fmt::format("reading {} indices in {} batches", shape.indices, shape.batches));
  const UseLog log(source, plan.tables);
  summarize(log, plan);
  if (!gives_sizes(arguments)) {
    for (Curve& curve : plan.curves) give_default_sizes(curve, plan.distinct_rows);
  }
  plan.optima = optima_for(plan.curves);

  Replayer replayer(log, plan.tables, {config.real("sample"), config.integer("seed")},
                    threads_of(config), progress);
  replay_curves(replayer, plan);
  if (plan.goal.budget || plan.goal.hit_rate) add_recommendations(replayer, plan);
  return plan;
}

}  // namespace embcache::bench::plan
