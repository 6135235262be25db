#pragma once

#include <cstdint>

#include "kernels/cuda/cache_arrays.h"
#include "kernels/cuda/set_search.cuh"
#include "kernels/staging.h"
#include "kernels/tally.h"
#include "kernels/views.h"

namespace embcache::detail::cuda {

__device__ __forceinline__ std::uint64_t widen_stamp(Stamp stamp, std::uint64_t now) {
  return now - (static_cast<Stamp>(now) - stamp);
}

enum class Search { kOneWay, kByTags, kByFingerprints };

struct CacheView {
  TablesView tables;
  Divisor sets;
  Search search;
  int pipeline_depth;
  std::uint64_t* tags;
  std::uint8_t* fingerprints;  // Null unless the search is by them.
  std::uint64_t* now;          // In device memory, so that a replayed graph moves it on.
  Stamp* stamps;               // Null unless the prefetch or the locks need them.
  CachedRows cached;
  StagingView staging;
  Fill* fills;
  unsigned* fill_count;
  Count* tally;

  __device__ __forceinline__ void stamp(std::int64_t slot) const {
    if (stamps != nullptr) stamps[slot] = static_cast<Stamp>(*now);
  }

  __device__ __forceinline__ std::uint64_t stamp_of(std::int64_t slot) const {
    return widen_stamp(stamps[slot], *now);
  }

  __device__ __forceinline__ bool locks(std::int64_t slot) const {
    return pipeline_depth > 0 && is_locked(stamp_of(slot), *now, pipeline_depth);
  }

  // Warp-wide: the slot of each lane's key, or kNoSlot.
  __device__ __forceinline__ std::int32_t slot_of(std::int64_t key) const {
    if (search == Search::kByTags) return find_slot(tags, sets, key);
    if (search == Search::kByFingerprints)
      return find_slot_by_fingerprint(fingerprints, tags, sets, key);
    const std::uint32_t set = set_of(key, sets);
    return key != kNoKey && tags[set] == tag_of(key) ? static_cast<std::int32_t>(set) : kNoSlot;
  }
};

}  // namespace embcache::detail::cuda
