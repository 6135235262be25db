#include "kernels/cpu/set_search.h"

#include <algorithm>
#include <bit>

#include "embcache/detail/memory_prefetch.h"
#include "kernels/cpu/tie_order.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/set_search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/cpu/bitonic-inl.h"

HWY_BEFORE_NAMESPACE();
namespace embcache::detail::cpu::HWY_NAMESPACE {

// A bit for each of a set's ways that holds the tag.
template <typename Tag>
HWY_INLINE std::uint32_t match_tag(const Tag* ways, Tag tag) {
  const hn::CappedTag<Tag, kWays> d;
  const auto wanted = hn::Set(d, tag);
  std::uint32_t matches = 0;
  for (std::size_t way = 0; way < kWays; way += hn::Lanes(d)) {
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(d, hn::Eq(hn::LoadU(d, ways + way), wanted), bits.data());
    matches |= static_cast<std::uint32_t>(bits[0] | bits[1] << 8) << way;
  }
  return matches;
}

template <typename Tag>
HWY_INLINE void search_sets(const TagView<Tag> view, std::span<const Request> requests,
                            std::int32_t* found) {
  constexpr std::size_t kAhead = 24;
  const auto ways_of = [&](const Request& request) { return view.tags + request.set * view.pitch; };
  const auto prefetch_set = [&](const Request& request) {
    for (std::size_t way = 0; way < kWays; way += kLineBytes / sizeof(Tag)) {
      prefetch_line(ways_of(request) + way);
    }
  };
  for (const Request& request : requests.first(std::min(kAhead, requests.size()))) {
    prefetch_set(request);
  }
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (i + kAhead < requests.size()) prefetch_set(requests[i + kAhead]);
    const Request& request = requests[i];
    const Tag* ways = ways_of(request);
    const std::uint32_t matches = match_tag(ways, tag_of<Tag>(request.key));
    // Hits and misses are unpredictable, so select without a branch.
    const std::uint32_t way = std::countr_zero(matches);
    found[i] = static_cast<std::int32_t>((request.set * kWays + way) | -(way / kWays));
    if (view.prefetches_stamps) {
      prefetch_line(reinterpret_cast<const std::uint32_t*>(ways + kWays) + way % kWays);
    }
  }
}

void find_slots_32(TagView<std::uint32_t> view, std::span<const Request> requests,
                   std::int32_t* found) {
  search_sets(view, requests, found);
}

void find_slots_64(TagView<std::uint64_t> view, std::span<const Request> requests,
                   std::int32_t* found) {
  search_sets(view, requests, found);
}

HWY_INLINE std::uint32_t lowest_of(const std::uint32_t* values) {
  const hn::CappedTag<std::uint32_t, 8> d;
  auto lowest = hn::LoadU(d, values);
  for (std::size_t way = hn::Lanes(d); way < kWays; way += hn::Lanes(d)) {
    lowest = hn::Min(lowest, hn::LoadU(d, values + way));
  }
  return hn::GetLane(hn::MinOfLanes(d, lowest));
}

// The network runs on bytes: each cost's excess over the lowest, up to a cap. Capping some ways
// does not change the paths of the others. False if one of the first `count` is capped.
HWY_NOINLINE bool order_by_excess(const std::uint32_t* HWY_RESTRICT costs, std::uint32_t least,
                                  std::size_t count, std::uint32_t* HWY_RESTRICT order) {
  constexpr std::uint32_t kCap = UINT8_MAX;
  std::array<std::uint8_t, kWays> excess;
  for (int way = 0; way < kWays; ++way) excess[way] = std::min(costs[way] - least, kCap);
  static constexpr auto kWayNumbers = tabulate<std::uint8_t>([](int way) { return way; });
  const CostedWays result = run_network(
      CostedWays{CostedWays::Bytes(excess.data()), CostedWays::Bytes(kWayNumbers.data())});
  std::array<std::uint8_t, kWays> ways;
  result.costs.store(excess.data());
  result.ways.store(ways.data());
  std::copy(ways.begin(), ways.end(), order);
  return excess[count - 1] < kCap;
}

std::uint32_t cheapest_way(const std::uint32_t* costs, const TieOrder& ties) {
  return ties.way_at(match_tag(costs, lowest_of(costs)), 0);
}

bool order_costs(const std::uint32_t* costs, std::size_t count, const TieOrder& ties,
                 std::uint32_t* order) {
  constexpr std::size_t kMostByTable = 4;
  const std::uint32_t least = lowest_of(costs);
  const std::uint32_t cheapest = match_tag(costs, least);
  order[0] = ties.way_at(cheapest, 0);
  if (count == 1) return true;
  if (count > std::min(hwy::PopCount(cheapest), kMostByTable)) {
    return order_by_excess(costs, least, count, order);
  }
  for (std::size_t place = 1; place < count; ++place) order[place] = ties.way_at(cheapest, place);
  return true;
}

void order_ranks(const std::uint32_t* ranks, std::size_t count, std::uint32_t* order) {
  if (count <= 1) {
    order[0] = lowest_of(ranks) % kWays;
    return;
  }
  run_network(Ways<std::uint32_t>(ranks)).store(order);
  for (int place = 0; place < kWays; ++place) order[place] %= kWays;
}

// Plain loops, which the compiler vectorises for each target.
void age_and_rank_set(std::uint16_t* HWY_RESTRICT histories, std::uint32_t* HWY_RESTRICT ghosts,
                      unsigned misses, const ReuseOdds& odds, bool keeps_used,
                      SetRanks* HWY_RESTRICT ranks) {
  std::array<std::int32_t, kWays> classes;
  for (int way = 0; way < kWays; ++way) {
    const History history = History(histories[way]).after_misses(misses);
    histories[way] = history.bits();
    classes[way] = std::max(history.class_index(), 0);
    const Ghost ghost = Ghost(ghosts[way]).after_misses(misses);
    ghosts[way] = ghost.bits();
    ranks->ghosts[way] = eviction_rank(ghost.bits() != 0 ? 1 : 0, ghost.history(), way);
  }
  std::array<std::uint16_t, kWays> own_odds;
  for (int way = 0; way < kWays; ++way) own_odds[way] = odds.odds[classes[way]];
  const unsigned kept_age = keeps_used ? 1 : History::kMaxAge + 1;
  for (int way = 0; way < kWays; ++way) {
    const History history(histories[way]);
    const unsigned worth = ReuseOdds::worth_at(own_odds[way], history);
    ranks->ways[way] =
        eviction_rank(history.age() == kept_age ? kWorthOfKept : worth, history, way);
  }
}

std::uint32_t match_fingerprints(const std::uint32_t* ghosts, std::uint32_t fingerprint) {
  const hn::CappedTag<std::uint32_t, 16> d;
  std::uint32_t matches = 0;
  for (std::size_t way = 0; way < kWays; way += hn::Lanes(d)) {
    const auto words = hn::LoadU(d, ghosts + way);
    const auto has_fingerprint = hn::Eq(hn::ShiftRight<16>(words), hn::Set(d, fingerprint));
    std::array<std::uint8_t, 8> bits{};
    hn::StoreMaskBits(d, hn::AndNot(hn::Eq(words, hn::Zero(d)), has_fingerprint), bits.data());
    matches |= static_cast<std::uint32_t>(bits[0] | bits[1] << 8) << way;
  }
  return matches;
}

}  // namespace embcache::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace embcache::detail::cpu {
namespace {

HWY_EXPORT(find_slots_32);
HWY_EXPORT(find_slots_64);
HWY_EXPORT(order_costs);
HWY_EXPORT(cheapest_way);
HWY_EXPORT(order_ranks);
HWY_EXPORT(age_and_rank_set);
HWY_EXPORT(match_fingerprints);

const TieOrder& tie_order() {
  static const TieOrder kTies;
  return kTies;
}

// Ranks compare and tie exactly as the costs do, and are always small.
template <typename Cost>
[[gnu::noinline]] WayOrder order_by_rank(const Cost* costs) {
  WayOrder ranks{};
  for (int way = 0; way < kWays; ++way) {
    ranks[way] = std::count_if(costs, costs + kWays, [&](Cost cost) { return cost < costs[way]; });
  }
  WayOrder order{};
  HWY_DYNAMIC_DISPATCH(order_costs)(ranks.data(), kWays, tie_order(), order.data());
  return order;
}

}  // namespace

void find_slots(TagView<std::uint32_t> view, std::span<const Request> requests,
                std::int32_t* found) {
  HWY_DYNAMIC_DISPATCH(find_slots_32)(view, requests, found);
}

void find_slots(TagView<std::uint64_t> view, std::span<const Request> requests,
                std::int32_t* found) {
  HWY_DYNAMIC_DISPATCH(find_slots_64)(view, requests, found);
}

std::uint32_t first_victim(const std::uint32_t* costs) {
  return HWY_DYNAMIC_DISPATCH(cheapest_way)(costs, tie_order());
}

WayOrder victim_order(const std::uint32_t* costs, std::size_t count) {
  WayOrder order;
  count = std::clamp<std::size_t>(count, 1, kWays);
  if (!HWY_DYNAMIC_DISPATCH(order_costs)(costs, count, tie_order(), order.data())) {
    order = order_by_rank(costs);
  }
  return order;
}

WayOrder victim_order(const std::uint64_t* costs, std::size_t count) {
  WayOrder narrow;
  std::uint64_t all_bits = 0;
  for (int way = 0; way < kWays; ++way) {
    narrow[way] = static_cast<std::uint32_t>(costs[way]);
    all_bits |= costs[way];
  }
  return all_bits <= UINT32_MAX ? victim_order(narrow.data(), count) : order_by_rank(costs);
}

SetRanks age_and_rank(std::uint16_t* histories, std::uint32_t* ghosts, unsigned misses,
                      const ReuseOdds& odds, bool keeps_used) {
  SetRanks ranks;
  HWY_DYNAMIC_DISPATCH(age_and_rank_set)(histories, ghosts, misses, odds, keeps_used, &ranks);
  return ranks;
}

WayOrder lowest_first(const std::uint32_t* ranks, std::size_t count) {
  WayOrder order;
  HWY_DYNAMIC_DISPATCH(order_ranks)(ranks, count, order.data());
  return order;
}

std::uint32_t find_ghosts(const std::uint32_t* ghosts, std::uint32_t fingerprint) {
  return HWY_DYNAMIC_DISPATCH(match_fingerprints)(ghosts, fingerprint);
}

}  // namespace embcache::detail::cpu
#endif
