// What the launchers promise, as only the executor can see it.
#include <embcache/group_index_select.h>
#include <embcache/optimizer.h>
#include <embcache/side_stream.h>
#include <gtest/gtest.h>

#include "kernels/cuda/cache_view.cuh"
#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"
#include "tests/simt/sanitizer_hooks.h"
#include "tests/support/cache_rig.h"

namespace embcache::testing {
namespace {

template <typename Work>
std::int64_t launches_of(const Work& work) {
  const simt::Activity before = simt::activity();
  work();
  const simt::Activity after = simt::activity();
  EXPECT_EQ(after.allocations, before.allocations);
  EXPECT_EQ(after.waits, before.waits);
  EXPECT_EQ(after.copies, before.copies);
  EXPECT_EQ(after.memsets, before.memsets);
  synchronize(kExecutor);
  return after.launches - before.launches;
}

TEST(Launches, ABatchNeverAllocatesWaitsOrCopies) {
  for (const Policy policy : kPolicies) {
    for (const PrefetchAlgorithm algorithm : algorithms_of(kExecutor, policy)) {
      const Tables tables(kExecutor, {.tables = {{100, 8}}});
      Cache cache(tables,
                  {.policy = policy, .sets = 2, .max_indices = 3, .prefetch_algorithm = algorithm});
      int launches = algorithm == PrefetchAlgorithm::kSorted ? 8 : 3;
      if (stages_rows(policy)) launches = 6;
      const DeviceBatch batch(kExecutor, {{{1, 2, 3}}});
      const DeviceArray<std::int32_t> slots(kExecutor, {0, 0, 0});
      const DeviceArray<float> output(kExecutor, std::vector<float>(8));
      EXPECT_EQ(launches_of([&] { cache.announce(batch.view()); }),
                policy == Policy::kLookahead ? 2 : 0);
      EXPECT_EQ(launches_of([&] { cache.prefetch(batch.view(), slots.span()); }), launches);
      EXPECT_EQ(launches_of([&] { cache.lookup(batch.view(), slots.span(), output.span()); }), 1);
    }
  }
}

TEST(Launches, AfterAFailedOneTheCacheRefusesToPrefetchUntilItIsReset) {
  const Tables tables(kExecutor, {.tables = {{100, 8}}});
  Cache cache(tables, {.sets = 1, .max_indices = 3});
  const DeviceBatch batch(kExecutor, {{{1, 2, 1}}});
  const DeviceArray<std::int32_t> slots(kExecutor, {0, 0, 0});
  for (const int failing : {2, 3}) {
    simt::set_launch_fault([left = failing]() mutable {
      return --left == 0 ? throw std::runtime_error("no") : false;
    });
    EXPECT_THROW(cache.prefetch(batch.view(), slots.span()), std::runtime_error);
    simt::set_launch_fault(nullptr);
    EXPECT_THROW(cache.prefetch(batch.view(), slots.span()), std::runtime_error);
    cache.reset();
    cache.prefetch(batch.view(), slots.span());
    EXPECT_EQ(cache.counters().traffic.rows_inserted, 2);
    cache.reset();
  }
}

TEST(Launches, NorDoesAPipelinedTrainingStepWhichUsesTwoStreams) {
  const FilledTables filled(kExecutor, {.tables = {{100, 8}}});
  Cache cache(filled.tables(),
              {.max_indices = 3, .write_back = WriteBack::kNearest, .pipeline_depth = 1});
  const OptimizerOptions options = {.rule = UpdateRule::kRowwiseAdagrad, .max_indices = 3};
  const std::size_t before = simt::activity().device_bytes;
  Optimizer optimizer(filled.tables(), options);
  EXPECT_EQ(simt::activity().device_bytes - before,
            Optimizer::memory_needed(kExecutor, filled.tables().options(), options));
  SideStream side(kExecutor);
  const DeviceBatch batch(kExecutor, {{{1, 2, 3}}});
  const DeviceArray<std::int32_t> slots(kExecutor, {-1, -1, -1, -1, -1, -1});
  const DeviceArray<float> output(kExecutor, std::vector<float>(8));

  simt::activity().launch_streams.clear();
  EXPECT_EQ(
      launches_of([&] {
        side.overlap(
            [&](Stream stream) { cache.prefetch(batch.view(), slots.span().last(3), stream); },
            [&](Stream stream) {
              cache.lookup(batch.view(), slots.span(), output.span(), stream);
            });
      }),
      4);
  EXPECT_EQ(simt::activity().launch_streams.size(), 2);
  EXPECT_EQ(launches_of([&] { optimizer.backward(cache, batch.view(), output.span()); }), 4);
  EXPECT_EQ(launches_of([&] { cache.refresh_slots(batch.view(), slots.span()); }), 1);
  EXPECT_EQ(launches_of([&] { cache.flush(); }), 1);
}

TEST(Launches, CubsOwnKernelsAndMemsetsAreStreamOperations) {
  const Tables tables(kExecutor, {.tables = {{60'000, 1}}, .has_weights = false});
  Cache cache(tables,
              {.sets = 100, .max_indices = 3000, .prefetch_algorithm = PrefetchAlgorithm::kSorted});
  const DeviceBatch batch(kExecutor, one_bag(0, 3000));
  const DeviceArray<std::int32_t> slots(kExecutor, std::vector<std::int32_t>(3000));
  const std::int64_t before = simt::activity().stream_operations();
  cache.prefetch(batch.view(), slots.span());
  // Four of ours, a sort of 16 bits, the runs, and a sort of 7 bits.
  EXPECT_EQ(simt::activity().stream_operations() - before, 4 + 8 + 2 + 6);
}

TEST(Launches, SelectDoesNotLaunchMoreForMoreGroups) {
  for (const std::int64_t count : {1, 300}) {
    const DeviceArray<float> source(kExecutor, std::vector<float>(count));
    const DeviceArray<float> destination(kExecutor, std::vector<float>(count));
    const DeviceIndices indices(kExecutor, std::vector<std::int64_t>(count), true);
    std::vector<SelectGroup> groups;
    for (std::int64_t g = 0; g < count; ++g) {
      groups.push_back({source.data() + g, destination.data() + g, 1, 1, 1, 1, 1});
    }
    const GroupIndexSelect forward(kExecutor, DType::kFp32, groups);
    const GroupIndexSelectBackward backward(kExecutor, DType::kFp32, groups);
    const Buffer workspace(kExecutor, Placement::kDevice,
                           GroupIndexSelectBackward::workspace_bytes(kExecutor, groups));
    EXPECT_EQ(launches_of([&] { forward.run(indices.view()); }), 1);
    EXPECT_EQ(launches_of([&] { backward.run(indices.view(), workspace.as<std::byte>()); }), 4);
  }
}

TEST(Launches, ALookupTakesMoreTablesThanAGridHasRows) {
  if (simt::has_asan() || simt::has_tsan()) GTEST_SKIP() << "too many threads for a sanitizer";
  constexpr int kTables = 65537;
  const Tables tables(kExecutor, {.tables = std::vector<TableSpec>(kTables, {0, 1})});
  const DeviceBatch batch(kExecutor, Bags(kTables, {{}}));
  const DeviceArray<float> output(kExecutor, std::vector<float>(kTables, 1));
  tables.lookup(batch.view(), output.span());
  EXPECT_EQ(output.read(), std::vector<float>(kTables, 0));
}

TEST(DeviceMemory, TheBillIsWhatIsAllocatedAndOnlyLfuPaysPerRow) {
  for (const Policy policy : kPolicies) {
    const auto allocated_for = [&](std::int64_t rows) {
      const CacheOptions options = {.policy = policy, .sets = 5, .max_indices = 1000};
      const Tables tables(kExecutor, {.tables = {{rows, 8}}});
      const std::size_t before = simt::activity().device_bytes;
      const Cache cache(tables, options);
      const std::size_t allocated = simt::activity().device_bytes - before;
      EXPECT_EQ(allocated, Cache::memory_needed(kExecutor, tables.options(), options).total());
      return allocated;
    };
    EXPECT_EQ(allocated_for(2000) - allocated_for(1500), policy == Policy::kLfu ? 500 * 8 : 0);
  }
}

TEST(Stamps, KeepTheirAgeWhereTheLowHalfWraps) {
  constexpr std::uint64_t kWrap = std::uint64_t{1} << 32;
  for (const std::uint64_t stamp : {std::uint64_t{9}, kWrap - 1, kWrap, kWrap + 2}) {
    EXPECT_EQ(detail::cuda::widen_stamp(static_cast<detail::cuda::Stamp>(stamp), kWrap + 2), stamp);
  }
}

TEST(Schedules, NoOrderOfThreadsChangesTheOutcome) {
  for (const Policy policy : kPolicies) {
    const std::vector<PrefetchAlgorithm> algorithms = algorithms_of(kExecutor, policy);
    for (int seed = 0; seed < 25; ++seed) {
      SCOPED_TRACE(seed);
      simt::seed_schedule(seed);
      std::mt19937_64 random(7);
      CacheRig rig(kExecutor, {.tables = {{150, 4}, {90, 12}}},
                   {.policy = policy,
                    .sets = 2,
                    .prefetch_algorithm = algorithms[seed % 3 % algorithms.size()]});
      for (int batch = 0; batch < 3; ++batch) {
        rig.expect_batch_matches_model(
            random_bags(rig.specs(), {.samples = 20, .max_bag = 12}, random));
      }
    }
  }
}

}  // namespace
}  // namespace embcache::testing
