// The vector operations on a 32-way set: find a key, and rank the ways for eviction.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "kernels/reuse_odds.h"
#include "kernels/views.h"

namespace embcache::detail::cpu {

// An index that names a row of a cached table.
struct Request {
  std::int64_t key;
  std::uint32_t set;
  std::int32_t position;  // In the batch.
};

// A way holds key + 1, so that zero is empty. Tags are 32-bit where the keys allow it, which halves
// the cache lines of a probe.
template <typename Tag>
Tag tag_of(std::int64_t key) {
  return static_cast<Tag>(key + 1);
}

template <typename Tag>
std::int64_t key_of(Tag tag) {
  return static_cast<std::int64_t>(tag) - 1;
}

inline bool keys_fit_32_bits(const TablesView& tables) { return tables.total_keys <= UINT32_MAX; }

// Where the sets' tags are.
template <typename Tag>
struct TagView {
  const Tag* tags;
  std::size_t pitch = kWays;  // In tags, from one set to the next.
  // Each set's tags are followed by a 32-bit stamp for each way, which a hit is about to need.
  bool prefetches_stamps = false;
};

// Sets found[i] to the slot that holds requests[i], or kNoSlot.
void find_slots(TagView<std::uint32_t> view, std::span<const Request> requests,
                std::int32_t* found);
void find_slots(TagView<std::uint64_t> view, std::span<const Request> requests,
                std::int32_t* found);

using WayOrder = std::array<std::uint32_t, kWays>;

// Ways by rising cost, with ties where FBGEMM's bitonic network leaves them. Only the first
// `count` are to be read.
WayOrder victim_order(const std::uint32_t* costs, std::size_t count = kWays);
WayOrder victim_order(const std::uint64_t* costs, std::size_t count = kWays);

// The first of that order, which is all that most sets need in a batch.
std::uint32_t first_victim(const std::uint32_t* costs);

// The eviction_rank of each of a set's ways and ghosts.
struct SetRanks {
  std::array<std::uint32_t, kWays> ways;
  std::array<std::uint32_t, kWays> ghosts;
};

// Ages a set that has had `misses`, and then ranks it by the odds alone.
SetRanks age_and_rank(std::uint16_t* histories, std::uint32_t* ghosts, unsigned misses,
                      const ReuseOdds& odds, bool keeps_used);

// Ways by rising eviction_rank. Only the first `count` are filled in: most sets need one a batch.
WayOrder lowest_first(const std::uint32_t* ranks, std::size_t count);

// A bit for each of a set's ghosts that has this fingerprint.
std::uint32_t find_ghosts(const std::uint32_t* ghosts, std::uint32_t fingerprint);

}  // namespace embcache::detail::cpu
