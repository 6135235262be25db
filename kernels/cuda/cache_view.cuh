#pragma once

#include <cstdint>

#include "kernels/cuda/set_search.cuh"
#include "kernels/staging.h"
#include "kernels/tally.h"
#include "kernels/views.h"

namespace embcache::detail::cuda {

// A row that has been given a slot and has yet to cross the link.
struct alignas(16) Fill {
  const std::byte* source;
  std::int32_t slot;
  std::int32_t bytes;
  std::byte* evicted;        // Where the slot's old row goes back to.
  std::int32_t evicted_dim;  // Zero unless that row is dirty.
  std::int32_t dim;
};

// A way keeps the low half of its stamp. That is exact until a way goes unused for 2^32 batches,
// and then it only looks younger than it is.
using Stamp = unsigned;

__device__ __forceinline__ std::uint64_t widen_stamp(Stamp stamp, std::uint64_t now) {
  return now - (static_cast<Stamp>(now) - stamp);
}

enum class Search { kOneWay, kByTags, kByPrints };

struct CacheView {
  TablesView tables;
  Divisor sets;
  Search search;
  int pipeline_depth;
  std::uint64_t* tags;
  std::uint8_t* prints;  // Null unless the search is by them.
  std::uint64_t* now;    // In device memory, so that a replayed graph moves it on.
  Stamp* stamps;         // Null unless the prefetch or the locks need them.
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
    if (search == Search::kByPrints) return find_slot_by_print(prints, tags, sets, key);
    const std::uint32_t set = set_of(key, sets);
    return key != kNoKey && tags[set] == tag_of(key) ? static_cast<std::int32_t>(set) : kNoSlot;
  }
};

}  // namespace embcache::detail::cuda
