// `adaptive`, and `lookahead`, which is the same with a window, over miss_chains.cuh. A hit changes
// only its own history. A set with misses gets a warp, and each lane takes a way, a ghost and a
// missing key.
#pragma once

#include "kernels/cuda/miss_chains.cuh"
#include "kernels/cuda/staging_kernels.cuh"
#include "kernels/lookahead_window.h"
#include "kernels/reuse_odds.h"

namespace embcache::detail::cuda {

struct Adaptive : AdaptiveArrays {
  // Fingerprints would take the metadata past what sets_for_bytes allows for.
  static constexpr Search kSearch = Search::kByTags;
  static constexpr bool kCountsUses = true;

  LookaheadWindow window;

  __device__ __forceinline__ bool mark_hit(const CacheView& /*cache*/, std::int32_t slot,
                                           Stamp stamp) const {
    HitWays* word = hit_ways + static_cast<unsigned>(slot) / kWays;
    const HitWays way = HitWays{1} << static_cast<unsigned>(slot) % kWays;
    HitWays seen = load_relaxed(word);
    bool is_first = false;
    if (seen >> kWays != stamp) {
      // Whoever wins, the word then has this batch's stamp.
      const HitWays stale = seen;
      seen = atomicCAS(word, stale, HitWays{stamp} << kWays | way);
      is_first = seen == stale;
    }
    if (!is_first) is_first = (seen & way) == 0 && (atomicOr(word, way) & way) == 0;
    if (is_first && stamps != nullptr) stamps[slot] = static_cast<std::uint8_t>(stamp);
    return is_first;
  }

  __device__ __forceinline__ bool was_hit(const CacheView& cache, std::int64_t slot) const {
    const HitWays word = hit_ways[slot / kWays];
    return word >> kWays == static_cast<Stamp>(*cache.now) && (word >> slot % kWays & 1) != 0;
  }

  __device__ __forceinline__ void add_uses(std::int64_t /*key*/, std::int32_t slot,
                                           unsigned uses) const {
    if (slot < kNoSlot) {
      atomicAdd(occurrences + flip_pending(slot), uses);
      return;
    }
    // A count is full after 15 uses. That bounds the retries, and spares a popular row the atomic.
    History before(load_relaxed(histories + slot));
    while (before.used(uses).bits() != before.bits()) {
      const History held(atomicCAS(histories + slot, before.bits(), before.used(uses).bits()));
      if (held.bits() == before.bits()) break;
      before = held;
    }
    if (static_cast<std::uint32_t>(slot) / kWays < ReuseOdds::kSampledSets && before.age() > 0)
      atomicAdd(odds->reuses + before.class_index(), 1);
  }

  __device__ __forceinline__ unsigned worth_of(const LookaheadWindow::Horizon& horizon,
                                               std::int64_t key, std::uint32_t set,
                                               History history) const {
    const int ahead = key != kNoKey ? window.next_use(horizon, key, set) : 0;
    return ahead > 0 ? worth_of_use_in(ahead) : odds->worth_of(history);
  }
};

// One warp's work on one set.
class SetAdapter {
 public:
  __device__ __forceinline__ SetAdapter(const CacheView& cache, const MissChains& chains,
                                        const Adaptive& policy, const BlockTally& tally)
      : cache_(cache),
        chains_(chains),
        policy_(policy),
        tally_(tally),
        horizon_(policy.window.horizon(*cache.now)),
        fills_(cache.fills, cache.fill_count),
        bypasses_(policy.bypasses.list, policy.bypasses.count) {}

  __device__ __forceinline__ void adapt(std::uint32_t set) {
    const std::int64_t first_slot = std::int64_t{set} * kWays;
    const std::int64_t own_slot = first_slot + lane_id();
    const bool is_sampled = set < ReuseOdds::kSampledSets;
    Ghost ghost(policy_.ghosts[own_slot]);
    const Queue queue = queue_misses(set, ghost);
    if (queue.has_returned && is_sampled)
      atomicAdd(policy_.odds->reuses + ghost.history().class_index(), 1);
    ghost = queue.has_returned ? Ghost(0) : ghost.after_misses(queue.misses);
    const History history = History(policy_.histories[own_slot]).after_misses(queue.misses);
    policy_.ghosts[own_slot] = ghost.bits();
    policy_.histories[own_slot] = history.bits();

    const Candidate& own = queue.own;
    int way = 0;
    const bool inserts = choose_way(set, history, worth_claimed(own.priority), way);
    const std::uint32_t oldest_ghost =
        sort_in_warp(eviction_rank(ghost.bits() != 0 ? 1 : 0, ghost.history(), lane_id())) % kWays;

    __syncwarp();  // Lanes go on to what other lanes have just read or written.
    const auto slot = static_cast<std::int32_t>(first_slot + way);
    Ghost loser(Ghost::fingerprint_of(own.key),
                own.link != 0 ? history_claimed(own.priority) : History());
    Bypass bypass = retire(own);
    if (inserts) {
      const std::int64_t evicted = key_of(cache_.tags[slot]);
      loser = {Ghost::fingerprint_of(evicted), History(policy_.histories[slot])};
      const bool is_needed = cache_.staging.takes_hits && policy_.was_hit(cache_, slot);
      bypass = {static_cast<std::uint64_t>(evicted), is_needed ? slot : kNoSlot};
      policy_.histories[slot] = history_claimed(own.priority).bits();
      if (policy_.stamps != nullptr) policy_.stamps[slot] = static_cast<std::uint8_t>(*cache_.now);
      chains_.new_slots[own.link - 1] = slot;
    }
    if (loser.bits() != 0) policy_.ghosts[first_slot + oldest_ghost] = loser.bits();
    list(bypass);
    insert(cache_, tally_, fills_, inserts, own.key, slot);
    if (!is_sampled) return;

    __syncwarp();
    give_chance(History(policy_.histories[own_slot]));
    give_chance(Ghost(policy_.ghosts[own_slot]).history());
  }

  // Block-wide.
  __device__ __forceinline__ void flush() {
    fills_.flush();
    bypasses_.flush();
  }

 private:
  using Candidate = Contender<std::uint32_t>;  // By claim_of.

  struct Queue {
    Candidate own;
    unsigned misses = 0;
    bool has_returned = false;  // This lane's ghost is one of them.
  };

  // Only the walk is serial. It deals the misses out to the lanes, which weigh 32 at a time.
  __device__ __forceinline__ Queue queue_misses(std::uint32_t set, const Ghost& ghost) {
    Queue queue;
    Candidate arrival;
    History past;
    walk_chain(chains_, set, [&](std::int64_t key, Link link, bool is_last) {
      const bool is_ghost = ghost.has_fingerprint(Ghost::fingerprint_of(key));
      queue.has_returned |= is_ghost;
      const int first_ghost = __ffs(static_cast<int>(__ballot_sync(kAllLanes, is_ghost))) - 1;
      const Ghost found(first_ghost >= 0 ? __shfl_sync(kAllLanes, ghost.bits(), first_ghost) : 0);
      if (static_cast<unsigned>(lane_id()) == queue.misses % kWarpThreads) {
        arrival = {.link = link, .key = key};
        past = found.history();
      }
      if (++queue.misses % kWarpThreads != 0 && !is_last) return;
      if (arrival.link != 0) {
        const History history = past.used(policy_.occurrences[arrival.link - 1]).after_misses(1);
        arrival.priority = claim_of(policy_.worth_of(horizon_, arrival.key, set, history), history);
      }
      admit(queue, arrival);
      arrival = {};
    });
    return queue;
  }

  // Each lane may have an arrival. Those that are left out of the queue will get no way.
  __device__ __forceinline__ void admit(Queue& queue, Candidate arrival) {
    const bool overflows = queue.misses > kWays;
    const bool enters = arrival.precedes(overflows ? queue.own.of_lane(kWays - 1) : Candidate());
    for (unsigned left = __ballot_sync(kAllLanes, enters); left != 0; left &= left - 1) {
      const int lane = __ffs(static_cast<int>(left)) - 1;
      const Candidate left_out = enqueue(queue.own, arrival.of_lane(lane));
      if (!overflows) continue;
      const Candidate in_exchange = left_out.of_lane(kWays - 1);
      if (lane_id() == lane) arrival = in_exchange;
    }
    if (!overflows) return;
    __syncwarp();  // Other lanes have read the occurrences that are now zeroed.
    list(retire(arrival));
  }

  // Zeroes the miss's occurrences. The result is its entry, should it get no way.
  __device__ __forceinline__ Bypass retire(const Candidate& miss) const {
    if (miss.link == 0) return {0, kNoSlot};
    const bool is_single = policy_.occurrences[miss.link - 1] == 1;
    policy_.occurrences[miss.link - 1] = 0;
    return {miss.key | (is_single ? StagingView::kSingle : 0),
            flip_pending(static_cast<std::int32_t>(miss.link - 1))};
  }

  __device__ __forceinline__ void list(const Bypass& bypass) {
    bypasses_.add(bypass, cache_.staging.segments > 0 && bypass.old_slot != kNoSlot);
  }

  // Lane r learns whether the r-th candidate gets a way, and which.
  __device__ __forceinline__ bool choose_way(std::uint32_t set, History history,
                                             unsigned worth_offered, int& way) const {
    const std::int64_t first_slot = std::int64_t{set} * kWays;
    const bool is_kept = !cache_.staging.takes_hits && history.age() == 1;
    const unsigned worth =
        is_kept
            ? kWorthOfKept
            : policy_.worth_of(horizon_, key_of(cache_.tags[first_slot + lane_id()]), set, history);
    const std::uint32_t rank = sort_in_warp(eviction_rank(worth, history, lane_id()));
    const auto gives_way = [&](std::uint64_t victim_rank) {
      return worth_offered > 0 &&
             worth_in(static_cast<std::uint32_t>(victim_rank)) <= worth_offered;
    };
    way = static_cast<int>(rank % kWays);
    if (cache_.pipeline_depth == 0) return gives_way(rank);

    const bool is_locked =
        worth_in(rank) > 0 &&
        short_stamp_locks(policy_.stamps[first_slot + way], *cache_.now, cache_.pipeline_depth);
    const unsigned unlocked = __ballot_sync(kAllLanes, !is_locked);
    const Victim victim = close_up({rank, way}, unlocked);
    const bool inserts = lane_id() < __popc(unlocked) && gives_way(victim.cost);
    tally_.count(kBlocked, gives_way(rank) && !inserts);
    way = victim.way;
    return inserts;
  }

  // Most of a set's ways share a few classes, so one lane counts for each.
  __device__ __forceinline__ void give_chance(History kept) const {
    const int kind = kept.is_empty() ? -1 : kept.class_index();
    const unsigned peers = __match_any_sync(kAllLanes, kind);
    if (kind >= 0 && is_first_of(peers)) atomicAdd(policy_.odds->chances + kind, __popc(peers));
  }

  const CacheView& cache_;
  const MissChains& chains_;
  const Adaptive& policy_;
  const BlockTally& tally_;
  LookaheadWindow::Horizon horizon_;
  FillList fills_;
  BlockList<Bypass> bypasses_;
};

static __global__ void __launch_bounds__(kBlockThreads, kBlocksPerMultiprocessor)
    adapt_sets_kernel(const CacheView cache, const MissChains chains, const Adaptive policy) {
  const BlockTally tally(cache.tally);
  SetAdapter adapter(cache, chains, policy, tally);
  for_each_chained_set(cache, chains, [&](std::uint32_t set) { adapter.adapt(set); });
  adapter.flush();
  tally.flush();
}

// Block-wide. Each class's odds follow from the last one's, so they are worked out in shared
// memory, where a step does not wait for a load.
__device__ __forceinline__ void update_odds(ReuseOdds& odds) {
  ReuseOdds& near = block_shared<ReuseOdds>();
  for (unsigned c = threadIdx.x; c < History::kClasses; c += kBlockThreads) {
    near.chances[c] = odds.chances[c];
    near.reuses[c] = odds.reuses[c];
  }
  __syncthreads();
  if (threadIdx.x < History::kAgeClasses) near.update(static_cast<int>(threadIdx.x));
  __syncthreads();
  for (unsigned c = threadIdx.x; c < History::kClasses; c += kBlockThreads) {
    odds.chances[c] = near.chances[c];
    odds.reuses[c] = near.reuses[c];
    odds.odds[c] = near.odds[c];
  }
}

// Two jobs that wait only for the sets. The first block has the odds, and the others the tiles.
static __global__ void __launch_bounds__(kBlockThreads)
    update_odds_and_sort_tiles_kernel(const Adaptive policy, const BatchView batch) {
  if (blockIdx.x > 0) {
    sort_bypass_tiles(policy.bypasses, blockIdx.x - 1, gridDim.x - 1);
  } else if (batch.live_count() > 0) {
    update_odds(*policy.odds);
  }
}

}  // namespace embcache::detail::cuda
