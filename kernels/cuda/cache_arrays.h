// Every array of a CUDA cache beside its rows. This is plain C++, so that a build without CUDA
// knows the footprint from the very code that allocates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/backend.h"
#include "kernels/cuda/primitives.h"
#include "kernels/reuse_odds.h"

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

// A position in the batch plus one, so that zero is none.
using Link = unsigned;

// A distinct missing key, kept at the position of the index that stands for it.
struct alignas(16) Miss {
  std::int64_t key;
  Link next;      // In its set's chain.
  unsigned cell;  // Of the hash table.
};

struct ChainState {
  std::uint64_t last_stamp;  // See begin_batch.
  Stamp keyless_stamp;       // Keyless indices count as one more unique index.
  unsigned missed_set_count;
};

// Each prefetch leaves `cells`, `heads` and the count of sets at zero, by undoing what it wrote.
struct MissChains {
  Link* cells;  // At most half full.
  unsigned cell_count;
  Link* heads;  // For each set.
  std::uint32_t* missed_sets;
  Miss* misses;
  std::int32_t* new_slots;  // Beside the misses.
  ChainState* state;
};

struct SortedView {
  Pairs unsorted;  // The values are always 0, 1, 2, ...
  Pairs sorted;
  Pairs distinct;  // Rising keys, each with its occurrences.
  std::int32_t* distinct_count;
  std::uint64_t no_miss;  // Sorts after every miss.
};

// A key of the batch that is left without a way.
struct alignas(16) Bypass {
  std::uint64_t entry;    // As StagingView has it. No two are equal.
  std::int32_t old_slot;  // The way that a hit lost, or a miss's pending slot.
};

struct Bypasses {
  Bypass* list;     // In any order, and then in sorted tiles.
  Bypass* runs;     // The same, in sorted runs.
  unsigned* count;  // Zero between prefetches.
  unsigned* merged_count;
};

struct AdaptiveArrays {
  // A batch's stamp, above a bit for each way that it hit.
  using HitWays = unsigned long long;

  std::uint16_t* histories;
  std::uint32_t* ghosts;
  std::uint8_t* stamps;  // Null unless pipelined.
  HitWays* hit_ways;     // For each set.
  ReuseOdds* odds;
  unsigned* occurrences;  // Beside the misses. Each prefetch leaves them at zero.
  Bypasses bypasses;
  std::uint64_t* announced_stamp;  // See announce.cuh.
};

// What a policy does not have is null.
struct CacheArrays {
  std::uint64_t* tags;
  std::uint8_t* fingerprints;
  std::uint64_t* now;
  Stamp* stamps;
  Fill* fills;
  unsigned* fill_count;
  Count* row_counts;         // For each key.
  std::byte* own_way_state;  // See PolicyInfo.

  unsigned long long* bids;   // For each set of an auction.
  std::uint64_t* last_stamp;  // The auction's. See begin_batch.
  MissChains chains;
  SortedView sorted;
  std::span<std::byte> cub_scratch;
  AdaptiveArrays adaptive;
};

// Whether the prefetch is the sorted one, which needs scratch for CUB.
bool sorts(const CacheOptions& options);

CacheArrays lay_out_arrays(const CacheSetup& setup, Storage& storage, std::size_t cub_bytes);

}  // namespace embcache::detail::cuda
