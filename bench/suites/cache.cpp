#include <algorithm>
#include <memory>

#include "base/error.h"
#include "bench/suites/cache_choice.h"
#include "bench/suites/cache_trial.h"
#include "bench/suites/parameters.h"
#include "bench/suites/table_choice.h"
#include "bench/sweep/sweep.h"

namespace embcache::bench {
namespace {

const std::initializer_list<std::string_view> kCacheOnlyNames = {
    "counters", "placement", "cache_precision", "pipeline_depth", "copy_blocks", "miss_rate"};

Parameters outer_parameters() {
  return concatenated(
      {input_parameters(),
       step_parameters(),
       {cache_precision_parameter(), pipeline_depth_parameter(), prefetch_algorithm_parameter(),
        copy_blocks_parameter(), miss_rate_parameter()}});
}

Parameter baseline_parameter() {
  return {.name = "baseline",
          .kind = Kind::kChoice,
          .help =
              "Uncached runs, by where the weights are (default: host,device, or placed as in "
              "--table-placements)",
          .choices = {"host", "managed", "device", "placed", "none"}};
}

std::vector<Value> baselines_in(const Arguments& arguments) {
  const bool is_placed = arguments.contains("table_placements");
  Parameter parameter = baseline_parameter();
  parameter.fallback = is_placed ? "placed" : "host,device";
  std::vector<Value> baselines = values_of(parameter, arguments);
  if (std::erase(baselines, Value("none")) > 0 && !baselines.empty()) {
    refuse("--baseline none cannot be listed with others");
  }
  if (!is_placed && std::ranges::count(baselines, Value("placed")) > 0) {
    refuse("--baseline placed needs --table-placements");
  }
  return baselines;
}

// Adds the jobs of a sweep, a point at a time.
class CachePlanner {
 public:
  CachePlanner(const Arguments& arguments, const Run& run)
      : arguments_(arguments),
        machine_(run.machine),
        inputs_(std::make_shared<CacheInputs>(arguments, run.warn)),
        sweep_(outer_parameters(), arguments) {}

  std::vector<Job> plan() {
    const std::vector<CacheChoice> choices = CacheChoice::all_in(arguments_, Uncached::kAllowed);
    const std::vector<Value> baselines = baselines_in(arguments_);
    check_sweep_size(sweep_.configs().size() * (choices.size() + baselines.size()));
    for (Config config : sweep_.configs()) {
      shape_ = inputs_->settle(config);
      const StepOptions options = settle_step(config, shape_, machine_);
      const TablesOptions tables = tables_of(config, shape_, /*has_weights=*/true);
      if (has_cached_table(tables) || arguments_.contains("policy")) {
        for (const CacheChoice& choice : choices) add_cached(choice, config, tables, options);
      }
      for (const Value& baseline : baselines) add_baseline(baseline, config, tables, options);
    }
    check_flags();
    return std::move(jobs_);
  }

 private:
  void add_cached(const CacheChoice& choice, const Config& config, const TablesOptions& tables,
                  StepOptions options) {
    Result result = {.name = choice.name(), .config = config};
    options.cache = choice.apply(tables, shape_, result, options.write_back());
    options.cache->counting = config.is_on("counters");
    add(std::move(result), tables, options);
  }

  void add_baseline(const Value& baseline, Config config, TablesOptions tables,
                    const StepOptions& options) {
    for (const std::string_view name : kCacheOnlyNames) config.erase(name);
    config.erase("prefetch_algorithm");
    config.set("policy", "none");
    config.set("baseline", baseline);
    if (baseline != Value("placed")) {
      config.erase("table_placements");
      for (TableSpec& table : tables.tables) table.placement = kPlacements[config.text("baseline")];
    }
    add({.name = name_part(config, "policy") + name_part(config, "baseline"), .config = config},
        tables, options);
  }

  void add(Result result, const TablesOptions& tables, const StepOptions& options) {
    result.name = "cache" + result.name + sweep_.name_suffix(result.config);
    result.memory = cache_memory_need(machine_, result.config, shape_, tables, options);
    settle_flush(machine_, result);
    check_managed(machine_, result);
    const auto run_job = [inputs = inputs_, tables, options](Job& job, Round round,
                                                             const Run& run) {
      const CacheInputs::Ready ready =
          inputs->get(run.machine.device(threads_of(job.result.config)), tables, options.cache,
                      options.optimizer.has_value(), job.result);
      run_trial(*make_cache_trial(ready, options, run.machine), job, round, run);
    };
    jobs_.push_back({.result = std::move(result),
                     .run = run_job,
                     .release_inputs = [inputs = inputs_] { inputs->release(); }});
  }

  void check_flags() const {
    if (jobs_.empty()) refuse("with no cache, --baseline none leaves nothing to run");
    check_table_flags(arguments_, jobs_);
    check_step_flags(arguments_, jobs_);
    constexpr std::string_view kWhy = "is for a cache, and no configuration has one";
    refuse_unused(arguments_, jobs_, kCacheOnlyNames, kWhy);
    refuse_unused(arguments_, jobs_, {"cache_load_factor", "cache_sets", "cache_bytes"}, kWhy);
    refuse_unused(arguments_, jobs_, {"prefetch_algorithm"}, "is for lru and lfu");
    refuse_unused(arguments_, jobs_, {"table_placements"}, "needs a cache, or --baseline placed");
  }

  const Arguments& arguments_;
  const Machine& machine_;
  std::shared_ptr<CacheInputs> inputs_;
  Sweep sweep_;
  WorkloadShape shape_;
  std::vector<Job> jobs_;
};

}  // namespace

Suite cache_suite() {
  return {.command = "bench cache",
          .summary = "Time inference or training through each cache, beside uncached baselines",
          .example = "--num-tables 8 --policy direct,lru,lfu --cache-load-factor 0.05,0.2 --kineto",
          .is_timed = true,
          .parameters = concatenated(
              {cache_parameters(Uncached::kAllowed), {baseline_parameter()}, outer_parameters()}),
          .plan = [](const Arguments& arguments, const Run& run) {
            return CachePlanner(arguments, run).plan();
          }};
}

}  // namespace embcache::bench
