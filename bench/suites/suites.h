// The benchmarks. Each checks and sizes its specs, and throws UsageError for what cannot work.
#pragma once

#include <vector>

#include "bench/run/job.h"

namespace embcache::bench {

std::vector<Job> plan_jobs(const std::vector<CacheBenchSpec>& specs, const Run& run);
std::vector<Job> plan_jobs(const std::vector<StageSpec>& specs, const Run& run);
std::vector<Job> plan_jobs(const std::vector<SelectSpec>& specs, const Run& run);

}  // namespace embcache::bench
