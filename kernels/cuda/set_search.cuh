// The operations on 32-way sets. All but the search by fingerprint are warp-wide.
#pragma once

#include <cstdint>

#include "kernels/cuda/warp.cuh"
#include "kernels/views.h"

namespace embcache::detail::cuda {

// A way holds key + 1, so that zero is empty.
__device__ __forceinline__ std::uint64_t tag_of(std::int64_t key) { return key + 1; }
__device__ __forceinline__ std::int64_t key_of(std::uint64_t tag) {
  return static_cast<std::int64_t>(tag) - 1;
}

// A byte of a key's hash, kept for each way beside the tags. Zero is an empty way's.
__device__ __forceinline__ std::uint8_t fingerprint_of(std::int64_t key) {
  const auto byte = static_cast<std::uint8_t>(mix(key) >> 56);
  return byte != 0 ? byte : 1;
}

// The key's slot, or kNoSlot. A set's fingerprints are one 32-byte sector where its tags are eight,
// and only the ways that have the key's fingerprint are looked at. A full set has a wrong one 1
// time in 8.
__device__ __forceinline__ std::int32_t find_slot_by_fingerprint(const std::uint8_t* fingerprints,
                                                                 const std::uint64_t* tags,
                                                                 const Divisor& sets,
                                                                 std::int64_t key) {
  if (key == kNoKey) return kNoSlot;
  const std::uint32_t first_slot = set_of(key, sets) * kWays;
  const uint4 low = __ldg(reinterpret_cast<const uint4*>(fingerprints + first_slot));
  const uint4 high = __ldg(reinterpret_cast<const uint4*>(fingerprints + first_slot) + 1);
  const unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  const unsigned wanted = fingerprint_of(key) * 0x01010101U;

  unsigned matches = 0;  // Bit 8 * b + w is for byte b of word w.
#pragma unroll
  for (int w = 0; w < 8; ++w) {
    constexpr unsigned kLowSevens = 0x7F7F7F7FU;
    const unsigned differing = words[w] ^ wanted;
    const unsigned tops_of_zeros =
        ~(((differing & kLowSevens) + kLowSevens) | differing | kLowSevens);
    matches |= tops_of_zeros >> (7 - w);
  }
  for (; matches != 0; matches &= matches - 1) {
    const unsigned bit = __ffs(static_cast<int>(matches)) - 1;
    const std::uint32_t slot = first_slot + bit % 8 * 4 + bit / 8;
    if (__ldg(tags + slot) == tag_of(key)) return static_cast<std::int32_t>(slot);
  }
  return kNoSlot;
}

// The slot of each lane's key, or kNoSlot. A set's tags are 256 bytes, so half a warp reads one
// with 16-byte loads, and the halves work through their own lanes' keys several at a time.
__device__ __forceinline__ std::int32_t find_slot(const std::uint64_t* tags, const Divisor& sets,
                                                  std::int64_t key) {
  constexpr int kHalf = kWarpThreads / 2;
  if (__ballot_sync(kAllLanes, key != kNoKey) == 0) return kNoSlot;
  const std::uint32_t set = set_of(key, sets);
  const int rank = lane_id() % kHalf;
  const int shift = lane_id() / kHalf * 8;  // Each half answers in its own byte of one reduction.

  unsigned own_answer = 0;  // The way + 1.
#pragma unroll 1
  for (int first = 0; first < kHalf; first += kLoadsInFlight) {
    ulonglong2 pairs[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const std::int64_t probed = __shfl_sync(kAllLanes, set, first + i, kHalf);
      pairs[i] = __ldg(reinterpret_cast<const ulonglong2*>(tags + probed * kWays) + rank);
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const std::uint64_t wanted = __shfl_sync(kAllLanes, tag_of(key), first + i, kHalf);
      unsigned answer = pairs[i].x == wanted ? 2 * rank + 1 : 0;
      if (pairs[i].y == wanted) answer = 2 * rank + 2;
      const unsigned answers = __reduce_or_sync(kAllLanes, answer << shift);
      if (rank == first + i) own_answer = answers >> shift & 0xFF;
    }
  }
  if (key == kNoKey || own_answer == 0) return kNoSlot;
  return static_cast<std::int32_t>(set * kWays + own_answer - 1);
}

// Each step pairs a lane with lane ^ partner.
template <typename CompareAndSwap>
__device__ __forceinline__ void run_bitonic_network(const CompareAndSwap& compare_and_swap) {
#pragma unroll
  for (int half = 1; half < kWays; half *= 2) {
    compare_and_swap(2 * half - 1);
#pragma unroll
    for (int stride = half / 2; stride > 0; stride /= 2) compare_and_swap(stride);
  }
}

struct Victim {
  std::uint64_t cost;
  int way;
};

// Lane w gives way w's cost, and lane r gets the r-th victim. Ties land where this network leaves
// them, which is what makes the counters equal FBGEMM's.
__device__ __forceinline__ Victim rank_victims(std::uint64_t cost) {
  const int lane = lane_id();
  Victim own = {cost, lane};
  const auto compare_and_swap = [&](int partner) {
    const Victim other = {__shfl_xor_sync(kAllLanes, own.cost, partner),
                          __shfl_xor_sync(kAllLanes, own.way, partner)};
    const bool is_lower = lane < (lane ^ partner);
    if (is_lower ? own.cost > other.cost : other.cost > own.cost) own = other;
  };
  run_bitonic_network(compare_and_swap);
  return own;
}

// Lane r gets the r-th lowest of the lanes' values.
__device__ __forceinline__ std::uint32_t sort_in_warp(std::uint32_t value) {
  const auto compare_and_swap = [&](int partner) {
    const std::uint32_t other = __shfl_xor_sync(kAllLanes, value, partner);
    if ((lane_id() < (lane_id() ^ partner)) == (other < value)) value = other;
  };
  run_bitonic_network(compare_and_swap);
  return value;
}

// Closes up the ranking: lane r gets the r-th victim among the lanes in `kept`. Later lanes get
// any.
__device__ __forceinline__ Victim close_up(const Victim& own, unsigned kept) {
  int from = 0;
#pragma unroll
  for (int step = kWays / 2; step > 0; step /= 2) {
    if (__popc(kept & ((1U << (from + step)) - 1)) <= lane_id()) from += step;
  }
  return {__shfl_sync(kAllLanes, own.cost, from), __shfl_sync(kAllLanes, own.way, from)};
}

}  // namespace embcache::detail::cuda
