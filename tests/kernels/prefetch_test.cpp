// Batches that are hard on the way a prefetch finds and groups its misses.
#include <algorithm>

#include "embcache/detail/arithmetic.h"
#include "tests/support/cache_rig.h"

namespace embcache::testing {
namespace {

class Prefetch : public OnTarget {
 protected:
  static void expect_model_from_each(const TablesOptions& tables, CacheOptions options,
                                     const std::vector<Bags>& batches) {
    for (const Policy policy : kPolicies) {
      for (const PrefetchAlgorithm algorithm : algorithms_of(device(), policy)) {
        options.policy = policy;
        options.prefetch_algorithm = algorithm;
        CacheRig rig(device(), tables, options);
        for (const Bags& bags : batches) rig.expect_batch_matches_model(bags);
      }
    }
  }

  // The executor is too slow for a size that would trouble a GPU.
  static int sized(int on_executor, int on_gpu) {
    return GetParam().name == "gpu" ? on_gpu : on_executor;
  }
};
EMBCACHE_ON_EVERY_TARGET(Prefetch);

TEST_P(Prefetch, OneSetReceivesAWholeBatchOfDistinctRows) {
  const int count = sized(700, 30'000);
  Bags shuffled = one_bag(count / 2, count);
  std::ranges::shuffle(shuffled[0][0], std::mt19937_64(1));
  expect_model_from_each({.tables = {{std::int64_t{2} * count, 4}}}, {.max_indices = count},
                         {one_bag(0, count), shuffled});
}

TEST_P(Prefetch, OneRowIsAWholeBatch) {
  const std::int64_t count = sized(400, 1'000'000);
  const Tables tables(device(), {.tables = {{10, 4}}});
  const DeviceBatch batch(device(), {{std::vector<std::int64_t>(count, 7)}});
  for (const Policy policy : kFbgemmPolicies) {
    Cache cache(tables, {.policy = policy, .max_indices = count});
    for (int pass = 0; pass < 2; ++pass) {
      const DeviceArray<std::int32_t> slots(device(), std::vector<std::int32_t>(count, -1));
      cache.prefetch(batch.view(), slots.span());
      EXPECT_EQ(std::ranges::count(slots.read(), 0), count);
    }
    const Counters counters = cache.counters();
    EXPECT_EQ(counters.uvm_cache_stats, policy == Policy::kDirect
                                            ? (UvmCacheStats{2, 2 * count, 0, 0, 1, 0})
                                            : (UvmCacheStats{2, 2 * count, 2, 1, 0, 0}));
    EXPECT_EQ(counters.traffic.tables, (std::vector<TableTraffic>{{count, count}}));
  }
}

TEST_P(Prefetch, KeysWhoseHashesStartAlikeShareASet) {
  // These all have one fingerprint in a GPU's sets: the one that stands in for zero.
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 0; rows.size() < 48; ++row) {
    if (detail::mix(row) >> 56 <= 1) rows.push_back(row);
  }
  const Bags first = {{{rows.begin(), rows.begin() + 24}}};
  expect_model_from_each({.tables = {{rows.back() + 1, 4}}}, {}, {first, {{rows}}, {{rows}}});
}

// Most find no way, so a GPU sorts them in many tiles and runs. They crowd both ends of the keys.
TEST_P(Prefetch, StagedSlotsFollowTheKeysHoweverManyThereAre) {
  const int count = sized(9000, 40'000);
  constexpr std::int64_t kRows = std::int64_t{1} << 50;
  std::vector<std::int64_t> rows;
  for (int i = 0; i < count; ++i)
    rows.insert(rows.end(), i % 4 == 0 ? 2 : 1, i % 3 == 0 ? i : kRows - i);
  std::ranges::shuffle(rows, std::mt19937_64(1));
  for (const std::optional<std::size_t> cap : {std::optional<std::size_t>(), {count}}) {
    CacheRig rig(device(), {.tables = {{kRows, 1}}, .has_weights = false},
                 {.policy = Policy::kAdaptive,
                  .sets = count / 500,
                  .max_indices = 2L * count,
                  .max_staging_bytes = cap});
    rig.expect_batch_matches_model({{rows}});
    EXPECT_GT(rig.cache.counters().traffic.rows_staged, cap ? count / 30 : count / 10 * 9);
  }
}

TEST_P(Prefetch, AnyNumberOfBlocksCopiesTheRows) {
  for (const int blocks : {1, 3, 5000}) {
    expect_model_from_each({.tables = {{200, 36}}}, {.sets = 2, .copy_blocks = blocks},
                           {one_bag(0, 150)});
  }
}

TEST_P(Prefetch, EveryIndexHasATableOfItsOwn) {
  const TablesOptions tables = {.tables = std::vector<TableSpec>(300, {2, 1}),
                                .has_weights = false};
  Bags bags(300, {{1}});
  for (int t = 128; t < 300; t += 3) bags[t] = {{}};
  expect_model_from_each(tables, {.sets = 4}, {bags, bags});
}

TEST_P(Prefetch, TheScratchIsCleanAfterEachBatchThatFillsIt) {
  std::vector<Bags> batches(12);
  for (int batch = 0; batch < 12; ++batch) batches[batch] = one_bag(batch % 5 * 3L, 3);
  expect_model_from_each({.tables = {{15, 1}}, .has_weights = false}, {.max_indices = 3}, batches);
}

}  // namespace
}  // namespace embcache::testing
