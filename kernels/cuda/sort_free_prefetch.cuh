// The prefetch of a 32-way cache whose work, after one probe, follows the misses alone: probe and
// stamp, dedupe the misses in a hash table and chain them by set, fill each of those sets with one
// warp, and hand the new slots out.
//
// Blocks share nothing within a launch but single words, through atomics. A word may name a
// position in the batch, which nobody writes; whatever else it stands for is read in a later
// launch. So no fence is needed, and no thread waits for another block. Races decide which of a
// key's indices stands for it and the order of a chain, and no result depends on either.
//
// A Policy has what fill_set.cuh asks for, and:
//   kCountsUses   whether it has `uses`, a count for each key. The most used miss then goes first,
//                 and a hit may lose its way.
#pragma once

#include "kernels/cuda/block_map.cuh"
#include "kernels/cuda/fill_set.cuh"

namespace embcache::detail::cuda {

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

// Until its set is filled, a miss has for a slot the position that stands for its key, as a number
// below kNoSlot. This converts either way.
__device__ __forceinline__ std::int32_t flip_pending(std::int32_t position_or_slot) {
  return kNoSlot - 1 - position_or_slot;
}

struct Claim {
  std::int32_t position;  // Of the index that stands for the key.
  unsigned cell;
};

// The thread's own index stands for its key, unless another got there first.
__device__ __forceinline__ Claim claim_miss(const TablesView& tables, const BatchView& batch,
                                            const MissChains& chains, std::int64_t key) {
  const auto own = static_cast<std::int32_t>(thread_id());
  const auto hash = static_cast<std::uint32_t>(mix(key) >> 24);
  auto cell = static_cast<unsigned>(std::uint64_t{hash} * chains.cell_count >> 32);
  for (;; cell = cell + 1 < chains.cell_count ? cell + 1 : 0) {
    const Link held = atomicCAS(chains.cells + cell, Link{0}, static_cast<Link>(own) + 1);
    if (held == 0) return {own, cell};
    const auto other = static_cast<std::int32_t>(held - 1);
    if (request_at(tables, batch, other).key == key) return {other, cell};
  }
}

// What a block knows of one of its keys.
struct KeyInBlock {
  std::int32_t slot;
  unsigned occurrences;
};

// A thread per index. Hits get their slots. One thread acts for all of a block's indices that have
// the same key, so the hottest row costs an atomic a block.
template <typename Policy>
__global__ void __launch_bounds__(kBlockThreads, kBlocksOfLightThreads)
    chain_misses_kernel(const CacheView cache, const BatchView batch, const MissChains chains,
                        const Policy policy, std::int32_t* slots) {
  using Keys = BlockMap<KeyInBlock, 2 * kBlockThreads>;
  const BlockTally tally(cache.tally);
  const TableTally table_tally(cache.tally);
  Keys::clear();
  const auto stamp = static_cast<Stamp>(chains.state->last_stamp + 1);
  const Request request = request_at(cache.tables, batch, thread_id());
  begin_batch(cache, tally, request);
  const std::int64_t key = request.key;
  const bool has_key = key != kNoKey;
  Keys::Entry entry;
  if (request.is_live) entry = Keys::enter(tag_of(key) + 1, static_cast<unsigned>(mix(key) >> 32));
  if (Policy::kCountsUses && has_key) atomicAdd(&entry.value->occurrences, 1U);

  const std::uint32_t set = set_of(key, cache.sets);
  Stamp old_stamp = stamp;
  bool is_new_miss = false;
  bool is_new_set = false;
  if (entry.is_new) {
    std::int32_t slot = find_slot_by_print(cache.prints, cache.tags, cache.sets, key);
    if (slot != kNoSlot || !has_key) {
      old_stamp = atomicExch(has_key ? cache.stamps + slot : &chains.state->keyless_stamp, stamp);
    } else {
      const Claim claim = claim_miss(cache.tables, batch, chains, key);
      slot = flip_pending(claim.position);
      is_new_miss = claim.position == thread_id();
      if (is_new_miss) {
        const Link next = atomicExch(chains.heads + set, static_cast<Link>(claim.position) + 1);
        chains.misses[claim.position] = {key, next, claim.cell};
        chains.new_slots[claim.position] = kNoSlot;
        is_new_set = next == 0;
      }
    }
    entry.value->slot = slot;
  }
  const unsigned place = take_place(&chains.state->missed_set_count, is_new_set);
  if (is_new_set) chains.missed_sets[place] = set;

  __syncthreads();
  const std::int32_t slot = request.is_live ? entry.value->slot : kNoSlot;
  if (request.is_live) slots[thread_id()] = slot;
  if constexpr (Policy::kCountsUses) {
    if (entry.is_new && has_key) atomicAdd(policy.uses + key, Count{entry.value->occurrences});
  }

  tally.count(kUniqueHits, old_stamp != stamp && has_key);
  tally.count(kBatchesWithKeyless, old_stamp != stamp && !has_key);
  tally.count(kUniqueMisses, is_new_miss);
  table_tally.add(request.table, has_key ? 1 : 0, slot < kNoSlot ? 1 : 0);
  table_tally.flush();
  tally.flush();
}

// A miss in the queue for its set's ways. The default comes after any.
struct Contender {
  std::uint64_t uses = 0;
  std::int64_t key = kNoKey;
  Link link = 0;

  __device__ __forceinline__ bool precedes(const Contender& other) const {
    if (uses != other.uses) return uses > other.uses;
    return static_cast<std::uint64_t>(key) < static_cast<std::uint64_t>(other.key);
  }
};

// Warp-wide. Lane r gets the r-th miss of the chain in the policy's order. Only the first 32 can
// find a way, so a step of insertion sort across the lanes takes each in constant time.
template <typename Policy>
__device__ __forceinline__ Contender rank_chain(const MissChains& chains, const Policy& policy,
                                                Link link) {
  Contender own;
  for (Miss miss = chains.misses[link - 1]; link != 0;) {
    Contender arrival = {.key = miss.key, .link = link};
    if constexpr (Policy::kCountsUses) arrival.uses = policy.uses[miss.key];
    if (lane_id() == 0) chains.cells[miss.cell] = 0;
    link = miss.next;
    if (link != 0) miss = chains.misses[link - 1];  // In flight during the shuffles.

    const bool moves_up = arrival.precedes(own);
    const unsigned moving = __ballot_sync(kAllLanes, moves_up);
    if (moving == 0) continue;
    const int below = (lane_id() + kWarpThreads - 1) % kWarpThreads;
    const Contender neighbour = {Policy::kCountsUses ? __shfl_sync(kAllLanes, own.uses, below) : 0,
                                 __shfl_sync(kAllLanes, own.key, below),
                                 __shfl_sync(kAllLanes, own.link, below)};
    if (moves_up) own = is_first_of(moving) ? arrival : neighbour;
  }
  return own;
}

// A warp per set that has misses.
template <typename Policy>
__global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    fill_chained_sets_kernel(const CacheView cache, const MissChains chains, const Policy policy) {
  const BlockTally tally(cache.tally);
  if (thread_id() == 0) chains.state->last_stamp = *cache.now;
  const std::int64_t count = chains.state->missed_set_count;
  for (std::int64_t i = thread_id() / kWarpThreads; i < count; i += grid_threads() / kWarpThreads) {
    const std::int64_t set = chains.missed_sets[i];
    const std::uint64_t cost = policy.cost(cache, set * kWays + lane_id());
    const Contender own = rank_chain(chains, policy, chains.heads[set]);
    const std::int32_t slot = fill_set(cache, policy, tally, set, cost, own.key);
    if (slot != kNoSlot) chains.new_slots[own.link - 1] = slot;
    if (lane_id() == 0) chains.heads[set] = 0;  // Past fill_set's barrier, all lanes have read it.
  }
  tally.flush();
}

// A thread per index. Misses get their slots, and hits that lost their ways give theirs up.
template <bool kHitsMayBeGone>
__global__ void __launch_bounds__(kBlockThreads)
    resolve_slots_kernel(const CacheView cache, const BatchView batch, const MissChains chains,
                         std::int32_t* slots) {
  const BlockTally tally(cache.tally);
  const std::int64_t position = thread_id();
  if (position == 0) chains.state->missed_set_count = 0;
  const std::int32_t probed = position < batch.live_count() ? slots[position] : kNoSlot;
  std::int32_t slot = probed;
  if (probed < kNoSlot) {
    slot = chains.new_slots[flip_pending(probed)];
  } else if (kHitsMayBeGone && probed != kNoSlot &&
             cache.tags[probed] != tag_of(request_at(cache.tables, batch, position).key)) {
    slot = kNoSlot;
  }
  if (slot != probed) slots[position] = slot;

  const bool is_unserved = tally.is_on() && slot == kNoSlot && probed != kNoSlot;
  count_unserved(cache, tally, is_unserved,
                 is_unserved ? table_at(cache.tables, batch, position) : 0);
  tally.flush();
}

}  // namespace embcache::detail::cuda
