// The one table of policies. Every command, its help and Python take their names from it.
#pragma once

#include <embcache/cache.h>

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/spec/names.h"

namespace embcache::bench {

// The library has the rest: ways_of and stages_rows.
struct PolicyInfo {
  std::string_view name;
  Policy value;
  bool has_sorted_prefetch = false;  // It follows CacheOptions::prefetch_algorithm.
  bool looks_ahead = false;          // It must be told of batches in advance.
  // If it stages rows, they get one part in so many of a cap on the whole cache. Staging that is
  // paid for in slots is best kept small; docs/policies.md gives the figures.
  int staging_parts = 64;
  std::string_view fbgemm_settings = {};  // For the same cache there, if it has one.
};

inline constexpr NameTable kPolicies = {std::to_array<PolicyInfo>({
    {.name = "direct",
     .value = Policy::kDirect,
     .fbgemm_settings = "cache_algorithm=CacheAlgorithm.LRU, cache_assoc=1"},
    {.name = "lru",
     .value = Policy::kLru,
     .has_sorted_prefetch = true,
     .fbgemm_settings = "cache_algorithm=CacheAlgorithm.LRU"},
    {.name = "lfu",
     .value = Policy::kLfu,
     .has_sorted_prefetch = true,
     .fbgemm_settings = "cache_algorithm=CacheAlgorithm.LFU"},
    {.name = "adaptive", .value = Policy::kAdaptive},
    {.name = "lookahead", .value = Policy::kLookahead, .looks_ahead = true, .staging_parts = 8},
})};

inline const PolicyInfo& info_of(Policy policy) { return kPolicies.entry_of(policy); }

// The names of those for which `has` is true, for help and messages.
template <typename Predicate>
std::vector<std::string> policies_with(Predicate has) {
  std::vector<std::string> names;
  for (const PolicyInfo& policy : kPolicies.entries) {
    if (std::invoke(has, policy)) names.emplace_back(policy.name);
  }
  return names;
}

}  // namespace embcache::bench
