#include "bench/run/replay.h"

#include <chrono>
#include <memory>

#include "bench/flags/config.h"
#include "bench/run/prefetch_loop.h"
#include "bench/run/resolve.h"

namespace embcache::bench {

void replay(const BatchSource& source, const Tables& tables, const CacheOptions& options,
            Result& result) {
  Cache cache(tables, options);
  std::vector<std::int32_t> slots(options.max_indices);
  Summariser summariser(source.shape, source.warmup_batches);

  // Of the cache's calls alone, and not of reading the batches.
  std::chrono::duration<double> elapsed{};
  const auto timed = [&](const auto& call) {
    const auto start = std::chrono::steady_clock::now();
    call();
    elapsed += std::chrono::steady_clock::now() - start;
  };

  const std::unique_ptr<BatchStream> stream = source.open();
  const std::unique_ptr<BatchStream> later = announced_ahead(options) > 0 ? source.open() : nullptr;
  const auto announce = [&](std::int64_t /*number*/) {
    const Batch batch = later->next()->view();
    timed([&] { cache.announce(batch); });
  };
  prefetch_each(options, source.shape.batches, announce, [&](std::int64_t number) {
    const HostBatch& batch = *stream->next();
    summariser.add(batch);
    timed([&] { cache.prefetch(batch.view(), slots); });
    if (number + 1 != source.warmup_batches) return;
    cache.reset_counters();
    elapsed = {};
  });

  result.workload = summariser.summary();
  result.counters = cache.counters();
  if (elapsed.count() > 0) {
    result.lookups_per_second =
        static_cast<double>(result.counters->traffic.lookups) / elapsed.count();
  }
}

std::vector<Job> plan_jobs(const std::vector<ReplaySpec>& specs, const Run& run,
                           const RequestLog* callers_log) {
  const auto requests = std::make_shared<Requests>(Requests::Use::kCounted, run.warn, callers_log);
  std::vector<Job> jobs;
  for (const ReplaySpec& spec : specs) {
    Result result = {.config = config_of(spec)};
    const ResolvedRequests batches = requests->resolve(spec, result.config);
    const BatchSource source = requests->source(batches, spec.threads);
    const Device device = {Backend::kCpu, 0, spec.threads};
    const TablesOptions tables = resolve_tables(spec, source.shape, /*has_weights=*/false);
    const CacheOptions cache = resolve_cache(spec, tables, source.shape, WriteBack::kNever, result);
    result.name = case_name("replay", spec, result.config);
    result.memory.host_bytes = (announced_ahead(cache) > 0 ? 2 : 1) * source.stream_bytes +
                               source.shape.max_indices * sizeof(std::int32_t) +
                               Cache::memory_needed(device, tables, cache).total();
    const auto run_job = [=](Job& job, Action /*action*/, const Run& /*run*/) {
      replay(requests->source(batches, job.threads), Tables(device, tables), cache, job.result);
    };
    jobs.push_back({.result = std::move(result),
                    .run = run_job,
                    .threads = spec.threads,
                    .request_files = requests->files()});
  }
  return jobs;
}

}  // namespace embcache::bench
