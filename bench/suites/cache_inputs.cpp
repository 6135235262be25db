#include "bench/suites/cache_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "bench/suites/parameters.h"
#include "bench/suites/table_choice.h"
#include "bench/suites/trial.h"
#include "bench/workload/device_indices.h"
#include "bench/workload/miss_injection.h"

namespace embcache::bench {

Parameters input_parameters() {
  return concatenated(
      {request_parameters("Batches that warm the cache before each pass (default: as many as "
                          "--iters, or 0 for files)"),
       table_parameters(),
       placement_parameters(),
       {threads_parameter(),
        index_type_parameter("int64"),
        repetitions_parameter(),
        flush_parameter(),
        launch_gaps_parameter(),
        {"counters", Kind::kSwitch, "true", "Have the kernels count; false times them without"}}});
}

Parameter miss_rate_parameter() {
  return {"miss_rate", Kind::kReal,
          "",          "Rewrite the requests so that this share of lookups miss",
          0,           1};
}

WorkloadShape CacheInputs::settle(Config& config) {
  WorkloadShape shape = requests_.settle(config, Requests::Reading::kHeld);
  settle_tables(config);
  const std::int64_t most_rows = std::ranges::max(shape.table_rows);
  if (!is_int64(config) && most_rows - 1 > INT32_MAX) {
    refuse("--index-type int32 cannot address a table of {} rows; use int64", most_rows);
  }
  if (config.has("miss_rate") && config.real("miss_rate") < 1 &&
      config.integer("warmup_batches") == 0) {
    refuse("--miss-rate {} needs rows to hit, and the cache starts empty; give --warmup-batches",
           config.real("miss_rate"));
  }
  return shape;
}

MemoryNeed CacheInputs::bill(const Machine& machine, const Config& config,
                             const WorkloadShape& shape, const TablesOptions& tables,
                             const std::optional<CacheOptions>& cache, std::size_t output_bytes) {
  const TablesMemory weights = Tables::memory_needed(tables);
  std::size_t host_bytes = weights.host_bytes + weights.managed_bytes + host_bytes_of(shape);
  std::size_t device_bytes =
      weights.device_bytes +
      DeviceIndices::bytes_for(shape.indices + shape.offsets, is_int64(config));
  std::optional<CacheMemory> cache_memory;
  if (cache) {
    cache_memory = Cache::memory_needed(machine.device(threads_of(config)), tables, *cache);
    device_bytes += cache_memory->total() +
                    (cache->pipeline_depth + 1) * shape.max_indices * sizeof(std::int32_t);
  }
  if (config.has("miss_rate")) {
    if (cache->policy == Policy::kLookahead) {
      refuse(
          "--miss-rate cannot go with --policy lookahead, which would see each batch before it is "
          "rewritten");
    }
    constexpr std::size_t kInjectionBytesPerSlot = 72;  // A cache without rows, and a map of it.
    host_bytes +=
        host_bytes_of(shape) + kInjectionBytesPerSlot * cache->sets * ways_of(cache->policy);
  }
  MemoryNeed need = memory_need(machine, host_bytes, device_bytes, output_bytes);
  need.managed_bytes = weights.managed_bytes;
  need.cache = cache_memory;
  return need;
}

CacheInputs::Ready CacheInputs::get(const Device& device, const TablesOptions& tables,
                                    const std::optional<CacheOptions>& cache, bool will_train,
                                    Result& result) {
  const Config& config = result.config;
  const std::int64_t seed = config.integer("seed");
  const WeightsKey key = {tables, seed, device.threads};
  // The bill does not cover old inputs beside new ones.
  weights_.drop_unless(key);
  Config misses_key = config;
  for (const char* name : {"copy_blocks", "counters", "launch_gaps", "prefetch_algorithm", "stage"})
    misses_key.erase(name);
  with_misses_.drop_unless(misses_key);

  const Workload* workload = &requests_.workload(config);
  if (config.has("miss_rate")) {
    workload = &with_misses_.get(misses_key, [&] {
      Workload rewritten = *workload;
      rewritten.batches =
          with_miss_rate(std::move(rewritten.batches), rewritten.warmup_batches, tables, *cache,
                         config.real("miss_rate"), seed, device.threads);
      std::vector<std::int64_t> rows(tables.tables.size());
      std::ranges::transform(tables.tables, rows.begin(), &TableSpec::rows);
      rewritten.summary.hash = hash_of(rewritten.batches, rows, rewritten.warmup_batches);
      return rewritten;
    });
  }
  result.workload = workload->summary;

  const Weights& weights = weights_.get(key, [&] {
    are_weights_trained_ = false;
    return Weights(device, tables, seed);
  });
  if (are_weights_trained_) weights.fill();
  are_weights_trained_ = will_train;
  return {*workload, weights};
}

void CacheInputs::release() {
  weights_.drop();
  with_misses_.drop();
  requests_.release_workload();
}

}  // namespace embcache::bench
