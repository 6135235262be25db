// Configurations as Google Benchmark's cases. A case has its result's name and then the back end,
// as in "cache/policy:lfu/cache_sets:64/backend:cpu", since its tools join runs by name alone.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "bench/run/job.h"

namespace embcache::bench {

// Leaves the jobs that --benchmark_filter matches, and returns their cases' names. Throws
// UsageError if there are none.
std::vector<std::string> select_cases(const std::string& filter, std::vector<Job>& jobs);

// Each timed pass is a repetition, and a failed configuration is an error.
void write_cases(const Report& report, GoogleBenchmarkSpec::Format format, std::ostream& out);

}  // namespace embcache::bench
