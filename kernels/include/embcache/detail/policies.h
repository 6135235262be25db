// The one table of policies. A new one is an enumerator of Policy, a row here, and a file in each
// of kernels/cpu/policies/ and kernels/cuda/policies/ that defines make_<name>.
#pragma once

#include <embcache/cache.h>

#include <array>
#include <cstddef>
#include <string_view>

// clang-format off
#define EMBCACHE_POLICIES(ROW)                                                                      \
  ROW(kDirect,    direct,    .prefetch = GpuPrefetch::kAuction, .set_bytes = {16, 20})              \
  ROW(kLru,       lru,       .reads_stamps = true)                                                  \
  ROW(kLfu,       lfu,       .counts_rows = true, .set_bytes = {644, 644})                          \
  ROW(kAdaptive,  adaptive,  .prefetch = GpuPrefetch::kAdapting, .set_bytes = {460, 492})           \
  ROW(kLookahead, lookahead, .prefetch = GpuPrefetch::kAdapting, .set_bytes = {460, 492})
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

  Policy policy;
  std::string_view name;
  GpuPrefetch prefetch = GpuPrefetch::kRanking;
  bool reads_stamps = false;  // Of each way's last use.
  bool counts_rows = false;   // It has a count for each row of the tables.
  int own_way_bytes = 0;      // Further state of each way on a GPU, which starts as zeros.
  SetBytes set_bytes = {};
};

#define EMBCACHE_POLICY_INFO(enumerator, word, ...) \
  PolicyInfo{.policy = Policy::enumerator, .name = #word, __VA_ARGS__},
inline constexpr std::array kPolicyTable = {EMBCACHE_POLICIES(EMBCACHE_POLICY_INFO)};
#undef EMBCACHE_POLICY_INFO

// Throws for a value that is no policy.
const PolicyInfo& info_of(Policy policy);

}  // namespace embcache::detail
