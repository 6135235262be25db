// `embcache replay`: a cache's counters, with no weights and no timer.
#pragma once

#include <embcache/cache.h>

#include <vector>

#include "bench/run/job.h"
#include "bench/workload/request_log.h"

namespace embcache::bench {

// Fills in the result's workload, counters and lookups per second.
void replay(const BatchSource& source, const Tables& tables, const CacheOptions& options,
            Result& result);

// `callers_log` is as for Requests.
std::vector<Job> plan_jobs(const std::vector<ReplaySpec>& specs, const Run& run,
                           const RequestLog* callers_log = nullptr);

}  // namespace embcache::bench
