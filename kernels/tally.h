// The events that kernels count. Every public counter follows from them.
#pragma once

#include <embcache/cache.h>
#include <embcache/counters.h>

#include <cstdint>
#include <span>

#include "embcache/detail/arithmetic.h"

namespace embcache::detail {

// The type of CUDA's 64-bit atomicAdd.
using Count = unsigned long long;

enum Event : int {
  kCalls,
  kPruned,
  kOutOfRange,
  kUncached,            // Indices of tables that the cache does not serve.
  kBatchesWithKeyless,  // FBGEMM counts the three kinds above as one more unique index a batch.
  kUniqueHits,
  kUniqueMisses,
  kInserted,
  kEvicted,
  kUnserved,  // Lookups left without a slot.
  kStaged,
  kStagedLookups,
  kBlocked,
  kRefreshed,  // Unserved lookups that found a slot after all.
  kWrittenBack,
  kUpdatedInWeights,  // Cached tables' rows that a backward pass found without a slot.
  // From here on they are amounts.
  kHostBytesRead,
  kHostBytesSpared,  // Of the refreshed lookups.
  kHostBytesWritten,
  kEventCount,
};

// A tally is one array: the events, then each table's lookups and misses.
EMBCACHE_HOST_DEVICE constexpr int lookups_entry(int table) { return kEventCount + 2 * table; }
EMBCACHE_HOST_DEVICE constexpr int misses_entry(int table) { return lookups_entry(table) + 1; }
EMBCACHE_HOST_DEVICE constexpr int tally_size(int tables) { return lookups_entry(tables); }

Counters counters_from(std::span<const Count> tally, Policy policy);

}  // namespace embcache::detail
