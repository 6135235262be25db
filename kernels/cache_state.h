#pragma once

#include <embcache/cache.h>

#include <memory>

#include "kernels/backend.h"
#include "kernels/tables_state.h"

namespace embcache::detail {

// A cache's memory and the engine that works on it.
struct CacheParts {
  CacheParts(const Device& device, const TablesView& tables, bool has_weights,
             const CacheOptions& options, Storage::Mode mode);

  Storage storage;
  CacheSetup setup;
  std::unique_ptr<CacheEngine> engine;
};

struct CacheState {
  static CacheState& of(const Cache& cache) { return *cache.state_; }

  // Also checks that the batch fits the cache, and that `results` has room for each index's.
  BatchView view_batch(const Batch& batch, std::size_t results) const;

  std::shared_ptr<const TablesState> tables;
  CacheParts parts;
  // A prefetch cleans its own scratch, so after half of one the next could hang a GPU.
  bool is_mid_prefetch = false;
};

}  // namespace embcache::detail
