#include <algorithm>
#include <array>
#include <atomic>

#include "kernels/cpu/candidates.h"
#include "kernels/cpu/row_counts.h"
#include "kernels/cpu/set_associative.h"
#include "kernels/require.h"

namespace embcache::detail::cpu {
namespace {

// A resident key's count lives beside its way, so ranking a set reads four adjacent cache lines and
// not 32 scattered ones. It returns to the per-row counts on eviction. An empty way counts 0.
template <typename Tag>
class Lfu final : public Directory {
 public:
  Lfu(const CacheSetup& setup, Storage& storage)
      : ways_(setup, storage),
        way_uses_(storage.metadata<std::uint64_t>(setup.options.sets * kWays)),
        row_uses_(setup, storage),
        is_overfull_(storage.metadata<bool>(1)),
        max_distinct_rows_(setup.options.max_distinct_rows) {}

  void find(std::span<const Request> requests, std::int32_t* found) const override {
    ways_.find(requests, found);
  }

  std::int64_t key_in(std::int64_t slot) const override { return key_of(ways_.tag(slot)); }

  std::int64_t probe(const Prefetch& prefetch, std::span<const Request> requests,
                     std::int32_t* found) override {
    const std::int64_t first_hits = ways_.probe(prefetch, requests, found);
    const std::span<const std::int32_t> slots(found, requests.size());
    for (const std::int32_t slot : slots) prefetch_line(way_uses_ + std::max(slot, 0));
    for (const std::int32_t slot : slots) {
      if (!prefetch.is_shared) {
        way_uses_[std::max(slot, 0)] += slot != kNoSlot ? 1 : 0;
      } else if (slot != kNoSlot) {
        std::atomic_ref(way_uses_[slot]).fetch_add(1, std::memory_order_relaxed);
      }
    }
    return first_hits;
  }

  bool fill(const Prefetch& prefetch, Misses& misses, FillLog& log) override {
    bool evicted_a_hit = false;
    ways_.for_each_set(
        misses,
        [this](const Request& request) {
          row_uses_.prefetch(request.key);
          prefetch_bytes(way_uses_ + std::size_t{request.set} * kWays, kWays * sizeof(*way_uses_));
        },
        [&](std::int64_t first_slot, std::span<const Request> requests) {
          evicted_a_hit |= fill_set(prefetch, first_slot, requests, log);
          for (const Request& request : requests) {
            if (prefetch.slots[request.position] == kNoSlot) log.unserved(request.key);
          }
        });
    return evicted_a_hit;
  }

  void recheck(const Prefetch& prefetch, std::span<const Request> requests,
               FillLog& log) const override {
    for (const Request& request : requests) {
      std::int32_t& slot = prefetch.slots[request.position];
      if (slot == kNoSlot || ways_.tag(slot) == tag_of<Tag>(request.key)) continue;
      slot = kNoSlot;
      log.unserved(request.key);
    }
  }

  void finish_batch() override {
    require(!*is_overfull_, "more than max_distinct_rows = ", max_distinct_rows_,
            " distinct rows were requested");
  }

 private:
  bool fill_set(const Prefetch& prefetch, std::int64_t first_slot,
                std::span<const Request> requests, FillLog& log) {
    Candidates candidates;
    while (!requests.empty()) {
      const std::span<const Request> same_key = take_key(requests);
      log.missed_keys(1);
      if (std::uint64_t* uses = row_uses_.find(same_key[0].key)) {
        *uses += same_key.size();
        candidates.offer({*uses, same_key.data(), same_key.size()});
      } else {
        std::atomic_ref(*is_overfull_).store(true, std::memory_order_relaxed);
      }
    }

    const std::span<const Candidates::Candidate> ranked = candidates.ranked();
    WayOrder order =
        victim_order(way_uses_ + first_slot, prefetch.pipeline_depth > 0 ? kWays : ranked.size());
    const auto admitted_by = [&](std::span<const std::uint32_t> victims) {
      std::size_t count = 0;
      while (count < std::min(ranked.size(), victims.size()) &&
             way_uses_[first_slot + victims[count]] <= ranked[count].claim) {
        ++count;
      }
      return static_cast<std::int64_t>(count);
    };
    std::int64_t admitted = admitted_by(order);
    if (prefetch.pipeline_depth > 0) {
      const auto unlocked_end = std::remove_if(order.begin(), order.end(), [&](std::uint32_t way) {
        return prefetch.locks(ways_.stamp(first_slot + way));
      });
      const std::int64_t without_locks = admitted;
      admitted = admitted_by({order.begin(), unlocked_end});
      log.blocked(without_locks - admitted);
    }

    bool evicted_a_hit = false;
    for (std::int64_t rank = 0; rank < admitted; ++rank) {
      const std::int64_t slot = first_slot + order[rank];
      if (ways_.tag(slot) != 0) *row_uses_.find(key_of(ways_.tag(slot))) = way_uses_[slot];
      evicted_a_hit |= ways_.stamp(slot) == prefetch.stamp;
      way_uses_[slot] = ranked[rank].claim;
      ways_.insert(prefetch, slot, {ranked[rank].requests, ranked[rank].request_count}, log);
    }
    return evicted_a_hit;
  }

  SetAssociative<Tag> ways_;
  std::uint64_t* way_uses_;
  RowCounts row_uses_;
  bool* is_overfull_;
  std::int64_t max_distinct_rows_;
};

}  // namespace

std::unique_ptr<Directory> make_lfu(const CacheSetup& setup, Storage& storage) {
  return with_narrowest_tags<Lfu>(setup, storage);
}

}  // namespace embcache::detail::cpu
