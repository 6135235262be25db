#pragma once

#include <vector>

#include "bench/spec/cache.h"
#include "bench/workload/workload.h"

namespace embcache::testing {

// A cache of each policy that the command line knows, over fp32 tables.
inline std::vector<CacheOptions> every_policy(const TablesOptions& tables,
                                              const bench::WorkloadShape& shape,
                                              std::int64_t slots) {
  std::vector<CacheOptions> caches;
  for (const bench::PolicyInfo& policy : bench::kPolicies.entries) {
    caches.push_back(bench::cache_options({.policy = policy.value}, {}, tables,
                                          {shape.max_indices, shape.indices}));
    caches.back().sets = slots / ways_of(policy.value);
  }
  return caches;
}

}  // namespace embcache::testing
