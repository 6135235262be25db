// Gives the batch's keys that have no way their staged slots, and queues their rows.
//
// A key's slot is its rank among them, and only the device knows how many they are, so CUB would
// have to sort the whole batch. Instead tiles are sorted, merged into runs, and the runs merged. A
// merge has a thread per key, which counts the lower keys by a binary search of each part. With n
// keys, each merge has about sqrt(n / 128) parts, whatever the keys are.
#pragma once

#include "kernels/cuda/resolve.cuh"
#include "kernels/cuda/row_moves.cuh"

namespace embcache::detail::cuda {

inline constexpr unsigned kBypassTile = kBlockThreads;

// A power of two.
__device__ __forceinline__ unsigned bypass_run_length(unsigned count) {
  unsigned length = kBypassTile;
  while (std::uint64_t{length} * length < std::uint64_t{count} * kBypassTile) length *= 2;
  return length;
}

// Block-wide, for the `block`-th of `blocks`.
__device__ __forceinline__ void sort_bypass_tiles(const Bypasses& bypasses, unsigned block,
                                                  unsigned blocks) {
  struct Tile {
    std::uint64_t entries[kBypassTile];
  };
  Tile& tile = block_shared<Tile>();
  const unsigned count = *bypasses.count;
  for (unsigned first = block * kBypassTile; first < count; first += blocks * kBypassTile) {
    const bool has_key = first + threadIdx.x < count;
    const Bypass own = has_key ? bypasses.list[first + threadIdx.x] : Bypass{UINT64_MAX, kNoSlot};
    tile.entries[threadIdx.x] = own.entry;
    __syncthreads();
    unsigned rank = 0;
#pragma unroll 16
    for (const std::uint64_t entry : tile.entries) rank += entry < own.entry ? 1 : 0;
    if (has_key) bypasses.list[first + rank] = own;
    __syncthreads();
  }
}

// How many of the `count` are below `entry`. They lie in sorted parts of `length`, a power of two.
// It stops counting at `enough`.
__device__ __forceinline__ unsigned count_below(std::uint64_t entry, const Bypass* parts,
                                                unsigned count, unsigned length,
                                                unsigned enough = UINT32_MAX) {
  constexpr unsigned kSearches = 8;  // Side by side, so that their loads overlap.
  unsigned below = 0;
  for (unsigned first = 0; first < count && below < enough; first += kSearches * length) {
    unsigned found[kSearches] = {};
    for (unsigned step = length; step > 0; step /= 2) {
      std::uint64_t probed[kSearches];
#pragma unroll
      for (unsigned i = 0; i < kSearches; ++i) {
        const unsigned at = first + i * length + found[i] + step - 1;
        probed[i] = found[i] < length && at < count ? __ldg(&parts[at].entry) : UINT64_MAX;
      }
#pragma unroll
      for (unsigned i = 0; i < kSearches; ++i) found[i] += probed[i] < entry ? step : 0;
    }
#pragma unroll
    for (const unsigned in_part : found) below += in_part;
  }
  return below;
}

static __global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    merge_tiles_kernel(const Bypasses bypasses) {
  const unsigned count = *bypasses.count;
  const unsigned length = bypass_run_length(count);
  if (thread_id() == 0) *bypasses.merged_count = count;
  for (std::int64_t i = thread_id(); i < count; i += grid_threads()) {
    const Bypass own = bypasses.list[i];
    const unsigned first = static_cast<unsigned>(i) & ~(length - 1);
    const unsigned in_run = count - first < length ? count - first : length;
    bypasses.runs[first + count_below(own.entry, bypasses.list + first, in_run, kBypassTile)] = own;
  }
}

// Merges the runs into the batch's segment, as far as it has room. A hit that lost its way is
// copied from there, before the fill's rows move in.
static __global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    stage_rows_kernel(const CacheView cache, const Bypasses bypasses, std::int32_t* new_slots,
                      const BatchView batch) {
  // An empty batch has no stamp, so the segment is still the previous batch's.
  if (batch.live_count() == 0) return;
  const BlockTally tally(cache.tally);
  FillList fills(cache.fills, cache.fill_count);
  const StagingView& staging = cache.staging;
  const int segment = staging.segment_of(*cache.now);
  const auto room = static_cast<unsigned>(staging.rows);
  const unsigned count = *bypasses.merged_count;
  if (thread_id() == 0) {
    staging.counts[segment] = count < room ? count : room;
    *bypasses.count = 0;
  }

  for (std::int64_t i = thread_id(); i - lane_id() < count; i += grid_threads()) {
    Bypass own = {0, kNoSlot};
    unsigned rank = room;
    if (i < count) {
      own = bypasses.runs[i];
      rank = count_below(own.entry, bypasses.runs, count, bypass_run_length(count), room);
    }
    Fill fill = {.slot = kNoSlot};
    if (rank < room) {
      const std::int64_t place = std::int64_t{segment} * room + rank;
      staging.entries[place] = own.entry;
      fill.slot = static_cast<std::int32_t>(staging.first_slot + place);
    }
    const bool fetches = fill.slot != kNoSlot && own.old_slot < kNoSlot;
    if (fetches) {
      new_slots[flip_pending(own.old_slot)] = fill.slot;
      fill =
          fill_of(cache, static_cast<std::int64_t>(own.entry & ~StagingView::kSingle), fill.slot);
    }
    if (cache.cached.data != nullptr) {
      fills.add(fill, fetches);
      copy_slots(cache.cached, own.old_slot, fetches ? kNoSlot : fill.slot);
    }
    tally.count(kStaged, fetches);
    tally.add_bytes(kHostBytesRead, fill.bytes);
  }
  fills.flush();
  tally.flush();
}

}  // namespace embcache::detail::cuda
