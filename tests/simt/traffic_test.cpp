// What the kernels ask of global memory.
#include "tests/simt/traffic.h"

#include <embcache/group_index_select.h>
#include <embcache/optimizer.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdio>

#include "embcache/detail/cache_stages.h"
#include "kernels/cache_state.h"
#include "kernels/cuda/cache_engine.cuh"
#include "tests/support/cache_rig.h"

namespace embcache::testing {
namespace {

class Metered : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!simt::can_count_traffic()) GTEST_SKIP() << "only GCC's plain build counts memory traffic";
    simt::seed_schedule(1);
  }

  static std::vector<simt::LaunchTraffic> traffic_of_prefetch(Cache& cache, const Bags& bags) {
    const DeviceBatch batch(kExecutor, bags);
    const DeviceArray<std::int32_t> slots(kExecutor,
                                          std::vector<std::int32_t>(batch.view().indices.size()));
    return simt::traffic_of([&] { cache.prefetch(batch.view(), slots.span()); });
  }
};

class Sectors : public Metered {
 protected:
  static constexpr int kIndices = 4096;
  static constexpr std::int64_t kSlots = 8192;
  static constexpr std::int64_t kRows = 1'000'000;

  // Prints each launch's device sectors, and returns their sum, per index.
  static double per_index(const std::string& what,
                          const std::vector<simt::LaunchTraffic>& launches) {
    double sum = 0;
    std::printf("%-36s", what.c_str());
    for (const simt::LaunchTraffic& launch : launches) {
      const double sectors = static_cast<double>(launch.device_sectors) / kIndices;
      std::printf("%s%.2f", sum > 0 ? " + " : "", sectors);
      sum += sectors;
    }
    std::printf(" = %.2f sectors an index\n", sum);
    return sum;
  }

  struct Figures {
    double probe;
    double distinct;
    double skewed;
  };

  // A full cache without weights, and batches of which every hundredth index misses.
  static Figures measure(const std::string& name, CacheOptions options) {
    const Tables tables(kExecutor, {.tables = {{kRows, 128}}, .has_weights = false});
    options.sets = kSlots / ways_of(options.policy);
    options.max_indices = kSlots * 3 / 2;
    Cache cache(tables, options);
    const DeviceBatch warm_up(kExecutor, one_bag(0, options.max_indices));
    const DeviceArray<std::int32_t> slots(kExecutor,
                                          std::vector<std::int32_t>(options.max_indices));
    cache.prefetch(warm_up.view(), slots.span());
    std::vector<std::int64_t> resident;
    std::int64_t absent = 0;
    for (const std::int32_t slot : slots.read()) {
      if (slot >= 0) resident.push_back(absent);
      ++absent;
    }
    std::mt19937_64 random(1);
    std::ranges::shuffle(resident, random);
    resident.resize(kIndices);

    const DeviceBatch hits(kExecutor, {{resident}});
    const auto probe = [&] { detail::probe(cache, hits.view(), slots.span(), nullptr); };
    const auto prefetch_of = [&](const char* kind, std::vector<std::int64_t> rows) {
      for (int i = 0; i < kIndices; i += 100) rows[i] = absent++;
      return per_index(name + " prefetch, " + kind, traffic_of_prefetch(cache, {{rows}}));
    };
    std::vector<double> odds;
    for (int rank = 1; rank <= kIndices; ++rank) odds.push_back(std::pow(rank, -1.15));
    std::discrete_distribution<int> zipf(odds.begin(), odds.end());
    std::vector<std::int64_t> skewed(kIndices);
    for (std::int64_t& row : skewed) row = resident[zipf(random)];
    return {per_index(name + " probe", simt::traffic_of(probe)), prefetch_of("distinct", resident),
            prefetch_of("Zipf", skewed)};
  }
};

TEST_F(Sectors, AreCountedOnceForEachWarp) {
  // Each of two warps reads 32 indices of 8 bytes, and writes as many keys.
  const Tables tables(kExecutor, {.tables = {{100, 4}}, .has_weights = false});
  Cache cache(tables, {.max_indices = 64});
  const DeviceArray<std::int64_t> keys(kExecutor, std::vector<std::int64_t>(64));
  const auto sectors_for = [&](bool are_int64) {
    const DeviceBatch batch(kExecutor, one_bag(0, 64), {.int64_indices = are_int64});
    return simt::traffic_of([&] { detail::map_keys(cache, batch.view(), keys.span(), nullptr); })
        .at(0)
        .device_sectors;
  };
  // Each also reads the table's description, in two sectors, and all four warps the offsets.
  EXPECT_EQ(sectors_for(true), 2 * (8 + 8 + 2) + 4);
  EXPECT_EQ(sectors_for(false), 2 * (4 + 8 + 2) + 4);
}

TEST_F(Sectors, TheSortFreePrefetchTouchesAFractionOfTheBaselines) {
  for (const Policy policy : {Policy::kLru, Policy::kLfu}) {
    const std::string name = policy == Policy::kLru ? "lru" : "lfu";
    const Figures sorted = measure(
        name + " sorted", {.policy = policy, .prefetch_algorithm = PrefetchAlgorithm::kSorted});
    const Figures sort_free = measure(name + " sort_free", {.policy = policy});
    EXPECT_LT(sort_free.probe, 2.6);
    EXPECT_LT(sort_free.distinct, sorted.distinct / (policy == Policy::kLru ? 4 : 2.5));
    EXPECT_LT(sort_free.skewed, sorted.skewed / (policy == Policy::kLru ? 3 : 2));
  }
  EXPECT_LT(measure("direct", {.policy = Policy::kDirect}).distinct, 3);
}

TEST_F(Sectors, APrefetchMakesNoPassOverTheCache) {
  const Tables tables(kExecutor, {.tables = {{kRows, 4}}});
  for (const Policy policy : kPolicies) {
    Cache cache(tables, {.policy = policy, .sets = kRows / ways_of(policy), .max_indices = 100});
    const std::int64_t memsets = simt::activity().memsets;
    for (const simt::LaunchTraffic& launch : traffic_of_prefetch(cache, one_bag(0, 100))) {
      EXPECT_LT(launch.device_sectors, 100 * 32);
    }
    EXPECT_EQ(simt::activity().memsets, memsets);
  }
}

TEST_F(Sectors, ASetThatReceivesAWholeBatchTakesLinearWork) {
  const Tables tables(kExecutor, {.tables = {{kRows, 4}}, .has_weights = false});
  for (const Policy policy : kFbgemmPolicies) {
    const auto accesses_for = [&](std::int64_t count) {
      Cache cache(tables, {.policy = policy, .sets = 1, .max_indices = count});
      std::int64_t accesses = 0;
      for (const simt::LaunchTraffic& launch : traffic_of_prefetch(cache, one_bag(0, count)))
        accesses += launch.accesses;
      return accesses;
    };
    EXPECT_LT(accesses_for(2048), 9 * accesses_for(256));
  }
}

TEST_F(Sectors, RowsAreMovedOnce) {
  constexpr int kDim = 128;
  constexpr int kBag = 16;
  constexpr int kRowSectors = kDim * 2 / simt::kSectorBytes;
  const Tables tables(kExecutor, {.tables = {{kIndices, kDim}}, .dtype = DType::kFp16});
  Cache cache(tables, {.sets = kIndices / 8, .max_indices = kIndices});
  Bags bags(1);
  for (int first = 0; first < kIndices; first += kBag)
    bags[0].push_back(one_bag(first, kBag)[0][0]);
  const DeviceBatch batch(kExecutor, bags);
  const DeviceArray<std::int32_t> slots(kExecutor, std::vector<std::int32_t>(kIndices));
  const DeviceArray<float> output(kExecutor,
                                  std::vector<float>(std::size_t{kIndices} / kBag * kDim));

  // The sorted prefetch copies in a kernel that does nothing else.
  Cache sorted(tables, {.sets = kIndices / 8,
                        .max_indices = kIndices,
                        .prefetch_algorithm = PrefetchAlgorithm::kSorted});
  const auto copy = simt::traffic_of([&] { sorted.prefetch(batch.view(), slots.span()); }).at(3);
  EXPECT_EQ(copy.host_sectors, kIndices * kRowSectors);
  EXPECT_LT(per_index("fp16 copy of every row", {copy}), kRowSectors + 1.1);
  const auto fill = simt::traffic_of([&] { cache.prefetch(batch.view(), slots.span()); });
  ASSERT_EQ(fill.size(), 3);
  EXPECT_EQ(fill[2].host_sectors, kIndices * kRowSectors);
  EXPECT_EQ(fill[0].host_sectors + fill[1].host_sectors, 0);
  const auto lookup =
      simt::traffic_of([&] { cache.lookup(batch.view(), slots.span(), output.span()); });
  EXPECT_EQ(lookup.at(0).host_sectors, 0);
  EXPECT_LT(per_index("fp16 lookup", lookup), 1.05 * (kRowSectors + 2.0 * kRowSectors / kBag));

  const DeviceArray<float> source(kExecutor, std::vector<float>(std::size_t{kIndices} * kDim));
  const DeviceArray<float> selected(kExecutor, std::vector<float>(source.span().size()));
  const std::array groups = {
      SelectGroup{source.data(), selected.data(), kIndices, kIndices, kDim, kDim, kDim}};
  const GroupIndexSelect select(kExecutor, DType::kFp32, groups);
  // Beside the two rows, a sector of indices and one of the group's description.
  EXPECT_LE(per_index("fp32 select", simt::traffic_of([&] { select.run(batch.view().indices); })),
            4 * kRowSectors + 2);
}

TEST_F(Sectors, UnalignedRowsAreWrittenBackWithoutGaps) {
  constexpr int kDirty = 32;
  for (const auto& [dtype, dim] : {std::pair(DType::kFp32, 126),
                                   {DType::kFp32, 127},
                                   {DType::kFp16, 252},
                                   {DType::kFp16, 254}}) {
    for (const DType cached : {dtype, DType::kBf16}) {
      const Tables tables(kExecutor, {.tables = {{2L * kDirty, dim}}, .dtype = dtype});
      Cache cache(tables,
                  {.max_indices = kDirty, .dtype = cached, .write_back = WriteBack::kNearest});
      Optimizer optimizer(tables, {.max_indices = kDirty});
      const DeviceArray<float> gradient(kExecutor, std::vector<float>(dim));
      const auto update = [&](const Bags& bags) {
        optimizer.backward(cache, DeviceBatch(kExecutor, bags).view(), gradient.span());
      };
      traffic_of_prefetch(cache, one_bag(0, kDirty));
      update(one_bag(0, kDirty));
      const simt::LaunchTraffic eviction =
          traffic_of_prefetch(cache, one_bag(kDirty, kDirty)).back();
      update(one_bag(kDirty, kDirty));
      const simt::LaunchTraffic flush = simt::traffic_of([&] { cache.flush(); }).at(0);
      // A row is almost 16 sectors, and each store may straddle one more. With gaps it would be 32
      // or more.
      for (const std::int64_t writes : {eviction.host_sector_writes, flush.host_sector_writes}) {
        EXPECT_GT(writes, 15 * kDirty) << dim;
        EXPECT_LE(writes, 22 * kDirty) << dim;
      }
    }
  }
}

class Threads : public Metered {};

TEST_F(Threads, TheLongestsLoadsAreCounted) {
  const Tables tables(kExecutor, {.tables = {{128, 128}}});
  const DeviceArray<float> output(kExecutor, std::vector<float>(256));
  const auto loads_for = [&](int rows) {
    const DeviceBatch batch(kExecutor, {{{5}, one_bag(0, rows)[0][0]}});
    return simt::traffic_of([&] { tables.lookup(batch.view(), output.span()); })
        .at(0)
        .longest_thread_loads;
  };
  // A lane of the longer bag's warp loads a chunk of every row, and one index in 32.
  EXPECT_EQ(loads_for(128) - loads_for(64), 64 + 2);
}

TEST_F(Threads, APipelinedCopyTakesFewBlocksUnlessItIsGivenMore) {
  const Tables tables(kExecutor, {.tables = {{1024, 128}}});
  const auto copy_blocks = [&](int depth, int asked) {
    Cache cache(tables, {.policy = Policy::kDirect,
                         .sets = 1024,
                         .max_indices = 1024,
                         .pipeline_depth = depth,
                         .copy_blocks = asked});
    return traffic_of_prefetch(cache, one_bag(0, 1024)).back().blocks;
  };
  simt::set_multiprocessors(50);
  EXPECT_EQ(copy_blocks(0, 0), 200);
  EXPECT_EQ(copy_blocks(1, 0), 16);
  EXPECT_EQ(copy_blocks(1, 33), 33);
  EXPECT_EQ(copy_blocks(0, 1000), 256);
  // A converting copy's pieces are half a chunk of fp16.
  const Tables halves(kExecutor, {.tables = {{1024, 128}}, .dtype = DType::kFp16});
  Cache widening(
      halves,
      {.policy = Policy::kDirect, .max_indices = 1024, .dtype = DType::kFp32, .pipeline_depth = 1});
  EXPECT_EQ(traffic_of_prefetch(widening, one_bag(0, 1024)).back().blocks, 32);
  simt::set_multiprocessors(1);
}

class Atomics : public Metered {};

TEST_F(Atomics, NoBlockAddsToACounterTwice) {
  // Short tables put several in a block, and a long one gives a block's warps the same.
  const TablesOptions options = {
      .tables = {{900, 4}, {30, 4}, {30, 4, Placement::kDevice, false}, {700, 8}}};
  const FilledTables filled(kExecutor, options);
  std::mt19937_64 random(1);
  for (const Policy policy : kPolicies) {
    for (const PrefetchAlgorithm algorithm : algorithms_of(kExecutor, policy)) {
      Cache cache(filled.tables(), {.policy = policy,
                                    .sets = 256 / ways_of(policy),
                                    .max_indices = 2000,
                                    .write_back = WriteBack::kNearest,
                                    .pipeline_depth = 1,
                                    .prefetch_algorithm = algorithm});
      Optimizer optimizer(filled.tables(), {.max_indices = 2000});
      const detail::Count* tally = detail::CacheState::of(cache).parts.setup.tally;
      std::int64_t additions = 0;
      for (int step = 0; step < 3; ++step) {
        const Bags bags = random_bags(options.tables, {.samples = 2, .max_bag = 200}, random);
        const DeviceBatch batch(kExecutor, bags);
        const DeviceArray<std::int32_t> slots(kExecutor, std::vector<std::int32_t>(2000));
        const DeviceArray<float> output = filled.output_for(bags);
        const auto run_every_kernel = [&] {
          cache.announce(batch.view());
          cache.prefetch(batch.view(), slots.span());
          cache.refresh_slots(batch.view(), slots.span());
          cache.lookup(batch.view(), slots.span(), output.span());
          optimizer.backward(cache, batch.view(), output.span());
          if (step == 2) cache.flush();
        };
        for (const simt::LaunchTraffic& launch : simt::traffic_of(run_every_kernel)) {
          for (const auto& [word, atomics] : launch.atomics) {
            if (word < tally || word >= tally + detail::tally_size(4)) continue;
            EXPECT_EQ(atomics.most_of_a_block, 1);
            additions += atomics.total;
          }
        }
      }
      EXPECT_GT(additions, 30);
    }
  }
}

TEST_F(Atomics, ABlockQueuesItsRowsWithOne) {
  const Tables tables(kExecutor, {.tables = {{10'000, 4}}});
  for (const Policy policy : kPolicies) {
    Cache cache(tables, {.policy = policy, .sets = 1 << 16, .max_indices = 256});
    const unsigned* length =
        static_cast<detail::cuda::Engine&>(*detail::CacheState::of(cache).parts.engine)
            .cache()
            .fill_count;
    std::int64_t most = 0;
    for (simt::LaunchTraffic& launch : traffic_of_prefetch(cache, one_bag(0, 256)))
      most = std::max(most, launch.atomics[length].most_of_a_block);
    EXPECT_EQ(most, 1);
  }
}

TEST_F(Atomics, AHotRowCostsAtMostOneABlock) {
  const Tables tables(kExecutor, {.tables = {{10, 4}}});
  const Bags hot = {{std::vector<std::int64_t>(8192, 7)}};
  for (const Policy policy : kPolicies) {
    Cache cache(tables, {.policy = policy, .max_indices = 8192});
    for (const char* outcome : {"miss", "hit"}) {
      for (const simt::LaunchTraffic& launch : traffic_of_prefetch(cache, hot)) {
        for (const auto& [word, atomics] : launch.atomics) {
          EXPECT_LE(atomics.total, launch.blocks) << outcome;
        }
      }
    }
  }
}

}  // namespace
}  // namespace embcache::testing
