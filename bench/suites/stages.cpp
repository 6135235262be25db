#include <memory>

#include "bench/suites/cache_choice.h"
#include "bench/suites/parameters.h"
#include "bench/suites/stage_trial.h"
#include "bench/suites/table_choice.h"
#include "bench/sweep/sweep.h"

namespace embcache::bench {
namespace {

constexpr Names<CacheStage, 3> kCacheStages = {{{{"map_keys", CacheStage::kMapKeys},
                                                 {"probe", CacheStage::kProbe},
                                                 {"fill", CacheStage::kFill}}}};

Parameter stage_parameter() {
  return {.name = "stage",
          .kind = Kind::kChoice,
          .fallback = "map_keys,probe,fill",
          .help = "The parts of a prefetch to time",
          .choices = kCacheStages.all()};
}

Parameters swept_parameters() {
  return concatenated({input_parameters(),
                       {cache_precision_parameter(), prefetch_algorithm_parameter(),
                        copy_blocks_parameter(), miss_rate_parameter()}});
}

std::vector<Job> plan_stages(const Arguments& arguments, const Run& run) {
  const auto inputs = std::make_shared<CacheInputs>(arguments, run.warn);
  const Sweep sweep(swept_parameters(), arguments);
  const std::vector<Value> stages = values_of(stage_parameter(), arguments);
  const std::vector<CacheChoice> choices = CacheChoice::all_in(arguments);
  check_sweep_size(sweep.configs().size() * stages.size() * choices.size());

  std::vector<Job> jobs;
  for (Config config : sweep.configs()) {
    const WorkloadShape shape = inputs->settle(config);
    for (const Value& name : stages) {
      config.set("stage", name);
      const CacheStage stage = kCacheStages[config.text("stage")];
      const TablesOptions tables =
          tables_of(config, shape, /*has_weights=*/stage == CacheStage::kFill);
      for (const CacheChoice& choice : choices) {
        Result result = {.name = "stages" + name_part(config, "stage") + choice.name(),
                         .config = config};
        CacheOptions cache = choice.apply(tables, shape, result);
        result.name += sweep.name_suffix(result.config);
        cache.counting = config.is_on("counters");
        result.memory = stage_memory_need(stage, run.machine, config, shape, tables, cache);
        settle_flush(run.machine, result);
        check_managed(run.machine, result);
        const auto run_job = [=](Job& job, Round round, const Run& run) {
          const CacheInputs::Ready ready =
              inputs->get(run.machine.device(threads_of(job.result.config)), tables, cache,
                          /*will_train=*/false, job.result);
          run_trial(*make_stage_trial(stage, ready, cache, is_int64(job.result.config),
                                      run.machine.stream()),
                    job, round, run);
        };
        jobs.push_back({.result = std::move(result), .run = run_job, .release_inputs = [inputs] {
                          inputs->release();
                        }});
      }
    }
  }
  check_table_flags(arguments, jobs);
  refuse_unused(arguments, jobs, {"prefetch_algorithm"}, "is for lru and lfu");
  return jobs;
}

}  // namespace

Suite stages_suite() {
  return {.command = "bench stages",
          .summary = "Time the parts of a prefetch: key mapping, probe and fill",
          .example = "--num-tables 8 --stage probe,fill --policy direct,lru --miss-rate 0.01,0.1",
          .is_timed = true,
          .parameters = concatenated({{stage_parameter()}, cache_parameters(), swept_parameters()}),
          .plan = plan_stages};
}

}  // namespace embcache::bench
