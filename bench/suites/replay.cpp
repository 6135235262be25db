#include "bench/suites/replay.h"

#include <chrono>
#include <memory>

#include "bench/suites/cache_choice.h"
#include "bench/suites/parameters.h"
#include "bench/suites/requests.h"
#include "bench/suites/suite.h"
#include "bench/suites/table_choice.h"
#include "bench/sweep/sweep.h"

namespace embcache::bench {
namespace {

Parameters workload_parameters() {
  return concatenated(
      {request_parameters("Batches run first and not counted (default: 0)"),
       table_parameters(),
       {threads_parameter(), cache_precision_parameter(), pipeline_depth_parameter()}});
}

std::vector<Job> plan_replay(const Arguments& arguments, const Run& run, const RequestLog* given) {
  const auto requests =
      std::make_shared<Requests>(arguments, Requests::GeneratedWarmup::kNone, run.warn, given);
  const Sweep sweep(workload_parameters(), arguments);
  const std::vector<CacheChoice> choices = CacheChoice::all_in(arguments);
  check_sweep_size(sweep.configs().size() * choices.size());

  std::vector<Job> jobs;
  for (Config config : sweep.configs()) {
    const WorkloadShape shape = requests->settle(config);
    const std::size_t stream_bytes = requests->source(config).stream_bytes;
    settle_tables(config);
    const Device device = {Backend::kCpu, 0, threads_of(config)};
    const TablesOptions tables = tables_of(config, shape, /*has_weights=*/false);
    for (const CacheChoice& choice : choices) {
      Result result = {.name = "replay" + choice.name() + sweep.name_suffix(config),
                       .config = config};
      const CacheOptions options = choice.apply(tables, shape, result);
      result.memory.host_bytes = (announced_ahead(options) > 0 ? 2 : 1) * stream_bytes +
                                 shape.max_indices * sizeof(std::int32_t) +
                                 Cache::memory_needed(device, tables, options).total();
      jobs.push_back(
          {.result = std::move(result), .run = [=](Job& job, Round /*round*/, const Run& /*run*/) {
             replay(requests->source(job.result.config), Tables(device, tables), options,
                    job.result);
           }});
    }
  }
  check_table_flags(arguments, jobs);
  return jobs;
}

}  // namespace

void replay(const BatchSource& source, const Tables& tables, const CacheOptions& options,
            Result& result) {
  Cache cache(tables, options);
  std::vector<std::int32_t> slots(options.max_indices);
  Summariser summariser(source.shape, source.warmup_batches);
  std::chrono::duration<double> elapsed{};
  const std::unique_ptr<BatchStream> stream = source.open();
  const std::unique_ptr<BatchStream> later = announced_ahead(options) > 0 ? source.open() : nullptr;
  const auto next_announced = [&] { return later != nullptr ? later->next() : nullptr; };
  for (int i = 0; i < announced_ahead(options) && i < source.shape.batches; ++i) {
    cache.announce(next_announced()->view());
  }
  for (std::int64_t number = 0; const HostBatch* batch = stream->next(); ++number) {
    summariser.add(*batch);
    if (number == source.warmup_batches) cache.reset_counters();
    const HostBatch* announced =
        number + announced_ahead(options) < source.shape.batches ? next_announced() : nullptr;
    const auto start = std::chrono::steady_clock::now();
    if (announced != nullptr) cache.announce(announced->view());
    cache.prefetch(batch->view(), slots);
    if (number >= source.warmup_batches) elapsed += std::chrono::steady_clock::now() - start;
  }

  result.workload = summariser.summary();
  result.counters = cache.counters();
  if (elapsed.count() > 0) {
    result.lookups_per_second =
        static_cast<double>(result.counters->traffic.lookups) / elapsed.count();
  }
}

Suite replay_suite(const RequestLog* given) {
  return {
      .command = "replay",
      .summary = "Count a cache's hits and misses: no weights, no GPU, any table size",
      .example =
          "--requests log.tsv --columns items --policy direct,lru --cache-load-factor 0.05,0.25",
      .is_timed = false,
      .parameters = concatenated({cache_parameters(), workload_parameters()}),
      .plan = [given](const Arguments& arguments, const Run& run) {
        return plan_replay(arguments, run, given);
      }};
}

}  // namespace embcache::bench
