// From the cache flags to a cache's options.
#pragma once

#include <embcache/cache.h>

#include <string>
#include <vector>

#include "bench/results/result.h"
#include "bench/sweep/parameter.h"
#include "bench/workload/workload.h"

namespace embcache::bench {

// Whether `--policy none` is a choice, which stands for no cache.
enum class Uncached { kRefused, kAllowed };

Parameters cache_parameters(Uncached uncached = Uncached::kRefused);

// These are swept with the workload, and so are in a name only when they vary.
Parameter cache_precision_parameter();
Parameter pipeline_depth_parameter();
Parameter prefetch_algorithm_parameter();
Parameter copy_blocks_parameter();

// The default cap on staging, where the cache as a whole has one.
std::int64_t staging_share(Policy policy, std::int64_t cache_bytes);

// A policy at a size.
class CacheChoice {
 public:
  // Every one that the flags ask for.
  static std::vector<CacheChoice> all_in(const Arguments& arguments,
                                         Uncached uncached = Uncached::kRefused);

  // "/policy:lru/cache_load_factor:0.2".
  const std::string& name() const { return name_; }

  // Also records the policy, the sets and the load factor in `result`, and takes out the
  // prefetch algorithm where the policy has only one.
  CacheOptions apply(const TablesOptions& tables, const WorkloadShape& shape, Result& result,
                     WriteBack write_back = WriteBack::kNever) const;

 private:
  explicit CacheChoice(Config choice);
  std::int64_t sets_for(const TablesOptions& tables, const CacheOptions& options) const;

  Config choice_;
  std::string size_name_;
  std::string name_;
};

}  // namespace embcache::bench
