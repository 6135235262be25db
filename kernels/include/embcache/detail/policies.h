// The one table of policies. A new one is an enumerator of Policy, a row here, and a file in each
// of kernels/cpu/policies/ and kernels/cuda/policies/ that defines make_<name>. Every command,
// its help and Python take their names from it.
#pragma once

#include <embcache/cache.h>

#include <array>
#include <cstddef>
#include <string_view>

// clang-format off
#define EMBCACHE_POLICIES(ROW)                                                              \
  ROW(kDirect, direct, .prefetch = GpuPrefetch::kAuction, .set_bytes = {16, 20},            \
      .fbgemm_settings = "cache_algorithm=CacheAlgorithm.LRU, cache_assoc=1")               \
  ROW(kLru, lru, .reads_stamps = true,                                                      \
      .fbgemm_settings = "cache_algorithm=CacheAlgorithm.LRU")                              \
  ROW(kLfu, lfu, .counts_rows = true, .set_bytes = {644, 644},                              \
      .fbgemm_settings = "cache_algorithm=CacheAlgorithm.LFU")                              \
  ROW(kAdaptive, adaptive, .prefetch = GpuPrefetch::kAdapting, .set_bytes = {460, 492})     \
  ROW(kLookahead, lookahead, .prefetch = GpuPrefetch::kAdapting, .set_bytes = {460, 492},   \
      .looks_ahead = true, .staging_parts = 8)
// clang-format on

namespace embcache::detail {

// Which of the CUDA back end's prefetches a policy plugs into, and so which arrays it has.
enum class GpuPrefetch {
  kRanking,  // It ranks ways and admits keys, under either PrefetchAlgorithm.
  kAuction,
  kAdapting,
};

struct PolicyInfo {
  // A set's metadata on the back end that takes more, so that a cap in bytes gives both the same
  // sets. The tests hold these to the real allocations.
  struct SetBytes {
    std::size_t serial = 512;
    std::size_t pipelined = 512;
  };

  Policy value;
  std::string_view name;
  GpuPrefetch prefetch = GpuPrefetch::kRanking;
  bool reads_stamps = false;  // Of each way's last use.
  bool counts_rows = false;   // It has a count for each row of the tables.
  int own_way_bytes = 0;      // Further state of each way on a GPU, which starts as zeros.
  SetBytes set_bytes = {};
  bool looks_ahead = false;  // It must be told of batches in advance.
  // If it stages rows, they get one part in so many of a cap on the whole cache. Staging that is
  // paid for in slots is best kept small; docs/policies.md gives the figures.
  int staging_parts = 64;
  std::string_view fbgemm_settings = {};  // For the same cache there, if it has one.

  // Whether it follows CacheOptions::prefetch_algorithm.
  constexpr bool has_sorted_prefetch() const { return prefetch == GpuPrefetch::kRanking; }
};

#define EMBCACHE_POLICY_INFO(enumerator, word, ...) \
  PolicyInfo{.value = Policy::enumerator, .name = #word, __VA_ARGS__},
inline constexpr std::array kPolicyTable = {EMBCACHE_POLICIES(EMBCACHE_POLICY_INFO)};
#undef EMBCACHE_POLICY_INFO

// Throws for a value that is no policy.
const PolicyInfo& info_of(Policy policy);

}  // namespace embcache::detail
