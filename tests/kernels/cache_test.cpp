#include <gmock/gmock.h>

#include "embcache/detail/cache_stages.h"
#include "tests/support/cache_rig.h"
#include "tests/support/property.h"
#include "tests/support/refuses.h"

namespace embcache::testing {
namespace {

class CacheTest : public OnTarget {};
EMBCACHE_ON_EVERY_TARGET(CacheTest);

TEST_P(CacheTest, AnyStreamOfBatchesMatchesTheModel) {
  check_property([] {
    TablesOptions tables = {.dtype = pick(0, 1) == 0 ? DType::kFp32 : DType::kFp16,
                            .has_weights = pick(0, 4) > 0};
    const int width_step = pick(0, 1) == 0 ? 1 : 8;
    for (int t = pick(1, 4); t > 0; --t) {
      const Placement placement = pick(0, 3) == 0 ? Placement::kDevice : Placement::kHost;
      tables.tables.push_back({pick(0, 7) == 0 ? 0 : pick(1, 400), pick(1, 20) * width_step,
                               placement, t == 1 || pick(0, 5) > 0});
    }
    const CacheOptions options = {.policy = kPolicies.at(pick(0, 4)),
                                  .sets = pick(1, 5),
                                  .counting = pick(0, 7) > 0,
                                  .prefetch_algorithm = pick(0, 2) > 0
                                                            ? PrefetchAlgorithm::kSortFree
                                                            : PrefetchAlgorithm::kSorted};
    CacheRig rig(device(), tables, options);
    std::mt19937_64 random = pick_random();
    for (int batch = pick(1, 8); batch > 0; --batch) {
      const BagOptions bags = {
          .samples = pick(1, 6), .max_bag = pick(0, 40), .skew = pick(1, 3) * 1.0};
      rig.expect_batch_matches_model(random_bags(tables.tables, bags, random),
                                     {pick(0, 1) == 0, pick(0, 1) == 0, pick(0, 1) * pick(1, 150)});
    }
  });
}

// Large enough for the CPU's workers to share a batch, and for a GPU's sort to take several tiles.
TEST_P(CacheTest, LargeBatchesMatchTheModel) {
  for (const Policy policy : kPolicies) {
    for (const PrefetchAlgorithm algorithm : algorithms_of(device(), policy)) {
      CacheRig rig(device(), {.tables = {{20000, 4}, {50, 38}, {9000, 8}}},
                   {.policy = policy,
                    .sets = 3000 / ways_of(policy),
                    .max_indices = 20000,
                    .prefetch_algorithm = algorithm});
      std::mt19937_64 random(2);
      for (int batch = 0; batch < 4; ++batch) {
        rig.expect_batch_matches_model(
            random_bags(rig.specs(), {.samples = 200, .max_bag = 30, .skew = 3}, random));
      }
    }
  }
}

TEST_P(CacheTest, KeysThatDifferOnlyAbove32BitsAreDifferentRows) {
  constexpr std::int64_t k2To32 = std::int64_t{1} << 32;
  for (const Policy policy : kPolicies) {
    // A GPU keeps a count for every row, and there are too many.
    if (policy == Policy::kLfu && device().backend == Backend::kCuda) continue;
    for (const PrefetchAlgorithm algorithm : algorithms_of(device(), policy)) {
      CacheRig rig(device(), {.tables = {{k2To32, 1}, {1000 * k2To32, 1}}, .has_weights = false},
                   {.policy = policy, .max_distinct_rows = 200, .prefetch_algorithm = algorithm});
      rig.expect_batch_matches_model({{{5, k2To32 - 1}}, {{}}});
      rig.expect_batch_matches_model({{{}}, {{5, k2To32 + 5, 999 * k2To32 + 5}}});
      EXPECT_EQ(rig.cache.counters().traffic.hits, 0);
      std::mt19937_64 random(3);
      const Bags bags = random_bags(rig.specs(), {.samples = 4, .max_bag = 20}, random);
      for (int pass = 0; pass < 2; ++pass) rig.expect_batch_matches_model(bags);
    }
  }
}

TEST_P(CacheTest, RowsBeyond4GiBAreAddressed) {
  constexpr std::int64_t kRows = (std::int64_t{1} << 20) + 8;
  constexpr int kDim = 1024;
  const Tables tables(device(), {.tables = {{kRows, kDim}}});
  // The rows 4 GiB earlier are where a 32-bit address would land.
  for (const std::int64_t row : {kRows - 1, kRows - 2, std::int64_t{6}, std::int64_t{7}}) {
    std::fill_n(reinterpret_cast<float*>(tables.weights(0).data()) + row * kDim, kDim,
                static_cast<float>(row));
  }
  Cache cache(tables, {.policy = Policy::kDirect, .max_indices = 2});
  const DeviceBatch batch(device(), {{{kRows - 1, kRows - 2}}}, {.int64_indices = false});
  const DeviceArray<std::int32_t> slots(device(), {0, 0});
  const DeviceArray<float> output(device(), std::vector<float>(kDim));
  cache.prefetch(batch.view(), slots.span());
  cache.lookup(batch.view(), slots.span(), output.span());
  EXPECT_THAT(slots.read(), ::testing::ElementsAre(0, -1));
  EXPECT_THAT(output.read(), ::testing::Each(static_cast<float>(2 * kRows - 3)));
}

TEST_P(CacheTest, ALookupReadsTheCachedCopy) {
  for (const Policy policy : kPolicies) {
    CacheRig rig(device(), {.tables = {{10, 4}}}, {.policy = policy});
    const std::vector<std::int32_t> slots = rig.expect_batch_matches_model({{{3}}});
    std::ranges::fill(rig.filled.tables().weights(0), std::byte{0});
    EXPECT_EQ(rig.expect_batch_matches_model({{{3}}}), slots);
  }
}

TEST_P(CacheTest, TheBillIsKnownBeforeAllocating) {
  const TablesOptions million = {.tables = {{1'000'000, 128}}};
  EXPECT_EQ(sets_for_load_factor(million, Policy::kLru, 0.2), 6250);
  EXPECT_EQ(Cache::memory_needed(device(), million, {.sets = 6250}).row_bytes, 102'400'000);

  const Tables tables(device(), {.tables = {{5000, 12}, {3000, 30}}});
  for (const Policy policy : kPolicies) {
    const CacheOptions options = {.policy = policy, .sets = 30, .max_indices = 500};
    const CacheMemory memory = Cache(tables, options).memory();
    EXPECT_EQ(memory, Cache::memory_needed(device(), tables.options(), options));
    EXPECT_GT(memory.scratch_bytes, 0);
  }
}

TEST_P(CacheTest, ScratchForAMillionIndicesIsOnTheBill) {
  const TablesOptions tables = {.tables = {{1'000'000, 128}}};
  for (const Policy policy : kPolicies) {
    const auto bill_for = [&](std::int64_t indices) {
      return Cache::memory_needed(device(), tables,
                                  {.policy = policy, .sets = 1 << 20, .max_indices = indices});
    };
    const CacheMemory bill = bill_for(1'000'000);
    EXPECT_GT(bill.scratch_bytes, 9 * bill_for(100'000).scratch_bytes);
    EXPECT_EQ(bill.row_bytes + bill.metadata_bytes,
              bill_for(0).row_bytes + bill_for(0).metadata_bytes);
    EXPECT_EQ(bill.staging_bytes > 0, stages_rows(policy));
  }
}

TEST_P(CacheTest, TheStagesAddUpToAPrefetch) {
  for (const Policy policy : kPolicies) {
    CacheRig rig(device(), {.tables = {{90, 4}, {9, 4, Placement::kDevice, false}, {80, 4}}},
                 {.policy = policy});
    const DeviceBatch few(device(), {{{5, -1}}, {{2}}, {{80, 79}}});
    const DeviceArray<std::int64_t> keys(device(), std::vector<std::int64_t>(5));
    detail::map_keys(rig.cache, few.view(), keys.span(), nullptr);
    EXPECT_THAT(keys.read(), ::testing::ElementsAre(5, -1, -1, -1, 169));

    std::mt19937_64 random(5);
    const Bags bags = random_bags(rig.specs(), {.samples = 5, .max_bag = 30}, random);
    const DeviceBatch batch(device(), bags);
    std::vector<std::int32_t> expected = rig.model.prefetch(bags);
    const DeviceArray<std::int32_t> slots(device(), std::vector<std::int32_t>(expected.size()));
    detail::probe(rig.cache, batch.view(), slots.span(), nullptr);
    EXPECT_THAT(slots.read(), ::testing::Each(-1));
    detail::fill(rig.cache, batch.view(), slots.span(), nullptr);
    detail::assign_slots(rig.cache, batch.view(), slots.span(), nullptr);
    EXPECT_EQ(slots.read(), expected);
    slots.write(std::vector<std::int32_t>(expected.size(), 77));
    std::ranges::replace_if(
        expected, [&](std::int32_t slot) { return slot >= ways_of(policy); }, -1);
    detail::probe(rig.cache, batch.view(), slots.span(), nullptr);
    EXPECT_EQ(slots.read(), expected);
    EXPECT_EQ(rig.cache.counters(), rig.model.counters());
  }
}

TEST_P(CacheTest, ACapInBytesHoldsAndIsNearlyFilled) {
  for (const std::int64_t rows : {5000LL, 5'000'000'000LL}) {
    const TablesOptions tables = {.tables = {{rows, 128}}};
    for (const Policy policy : kPolicies) {
      const std::size_t row_counts = policy == Policy::kLfu ? 8 * rows : 0;
      for (std::size_t cap = 10'000'000; cap < 10'020'000; cap += 97) {
        CacheOptions options = {
            .policy = policy,
            .max_indices = 300,
            .dtype = cap % 5 == 0 ? DType::kFp16 : DType::kFp32,
            .write_back = cap % 3 == 0 ? WriteBack::kNearest : WriteBack::kNever,
            .pipeline_depth = static_cast<int>(cap % 2)};
        options.sets = sets_for_bytes(tables, options, row_counts + cap);
        const CacheMemory memory = Cache::memory_needed(device(), tables, options);
        ASSERT_LE(memory.total() - memory.scratch_bytes - row_counts, cap);
        ASSERT_GT(memory.total() - memory.scratch_bytes - row_counts,
                  cap / 100 * (options.dtype == DType::kFp32 ? 97 : 94));
      }
    }
  }
}

TEST_P(CacheTest, BrokenOffsetsAreRefusedOrStayInBounds) {
  const std::vector<std::vector<std::int64_t>> broken = {
      {0, 9, 2, 3, 3}, {0, 1, 2, 3, 400}, {2, 2, 3, 4, 5}, {0, -5, INT64_MAX, INT64_MIN, 6}};
  for (const Policy policy : kPolicies) {
    for (const std::vector<std::int64_t>& values : broken) {
      CacheRig rig(device(), {.tables = {{50, 4}, {50, 40, Placement::kDevice, false}}},
                   {.policy = policy});
      const DeviceIndices indices(device(), std::vector<std::int64_t>(10, 7), true);
      const DeviceIndices offsets(device(), values, true);
      const DeviceArray<std::int32_t> slots(device(), std::vector<std::int32_t>(10, INT32_MAX));
      const DeviceArray<float> output(device(), std::vector<float>(88));
      const auto prefetch = [&] {
        rig.cache.prefetch({indices.view(), offsets.view()}, slots.span());
      };
      const auto lookup = [&] {
        rig.cache.lookup({indices.view(), offsets.view()}, slots.span(), output.span());
      };
      if (device().backend == Backend::kCpu) {
        EXPECT_THAT(prefetch, refuses("offset"));
        EXPECT_THAT(lookup, refuses("offset"));
      } else {
        prefetch();
        lookup();
        EXPECT_LE(rig.cache.counters().uvm_cache_stats.num_requested_indices, 10);
      }
    }
  }
}

TEST_P(CacheTest, MisuseNamesItsCause) {
  const Tables tables(device(), {.tables = {{10, 4}, {10, 4}}});
  EXPECT_THAT([&] { Cache(tables, {.sets = 0}); }, refuses("sets"));
  EXPECT_THAT([&] { Cache(tables, {.sets = 1 << 26}); }, refuses("sets"));
  EXPECT_THAT([&] { Tables(device(), {.tables = {{10, 0}}}); }, refuses("width"));
  EXPECT_THAT([&] { Tables(device(), {.tables = {{INT64_MAX / 4, 64}}}); }, refuses("bytes"));
  EXPECT_THAT([&] { sets_for_bytes(tables.options(), {}, 100); }, refuses("smallest"));

  Cache cache(tables, {.max_indices = 2});
  const DeviceArray<std::int32_t> slots(device(), {0, 0, 0});
  const DeviceBatch two(device(), {{{1}}, {{2}}});
  const DeviceBatch three(device(), {{{1}}, {{2, 3}}});
  const DeviceBatch one_table(device(), {{{1}}});
  EXPECT_THAT([&] { cache.prefetch(three.view(), slots.span()); }, refuses("built for 2"));
  EXPECT_THAT([&] { cache.prefetch(two.view(), slots.span().first(1)); }, refuses("1 slots"));
  EXPECT_THAT([&] { cache.prefetch(one_table.view(), slots.span()); }, refuses("offsets"));
  EXPECT_THAT([&] { cache.lookup(two.view(), slots.span(), {}); }, refuses("needs 8"));
}

}  // namespace
}  // namespace embcache::testing
