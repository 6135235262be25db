#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "tests/support/property.h"
#include "tests/support/refuses.h"
#include "tests/support/scenario.h"

namespace embcache::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

class Training : public OnTarget {
 protected:
  static std::span<float> floats_of(const Tables& tables) {
    return {reinterpret_cast<float*>(tables.weights(0).data()),
            tables.weights(0).size() / sizeof(float)};
  }
};
EMBCACHE_ON_EVERY_TARGET(Training);

TEST_P(Training, AnyRunMatchesTheModelAndAnUncachedSerialOne) {
  check_property([] {
    const bool is_stochastic = pick(0, 2) == 0;
    Scenario scenario = {
        .tables = {.dtype = kFloatTypes.at(pick(0, 2))},
        .cache =
            CacheOptions{.policy = kPolicies.at(pick(0, 4)),
                         .sets = pick(1, 3),
                         .write_back = is_stochastic ? WriteBack::kStochastic : WriteBack::kNearest,
                         .pipeline_depth = pick(0, 3),
                         .prefetch_algorithm = pick(0, 2) > 0 ? PrefetchAlgorithm::kSortFree
                                                              : PrefetchAlgorithm::kSorted},
        .optimizer = OptimizerOptions{.rule = pick(0, 1) == 0 ? UpdateRule::kSgd
                                                              : UpdateRule::kRowwiseAdagrad,
                                      .stochastic_rounding = is_stochastic,
                                      .seed = static_cast<std::uint64_t>(pick(0, 9))},
        .output_type = kFloatTypes.at(pick(0, 2)),
        .pooling = pick(0, 2) > 0 ? Pooling::kSum : Pooling::kMean,
        .is_weighted = pick(0, 2) == 0,
        .format = {pick(0, 1) == 0, pick(0, 1) == 0, pick(0, 1) * 20}};
    if (pick(0, 2) == 0) scenario.cache->dtype = kFloatTypes.at(pick(0, 2));
    const int step = pick(0, 1) == 0 ? 1 : 4;
    for (int t = pick(1, 3); t > 0; --t) {
      scenario.tables.tables.push_back(
          {pick(0, 120), step * pick(1, 9), Placement::kHost, t == 1 || pick(0, 3) > 0});
    }
    std::mt19937_64 random = pick_random();
    for (int batch = pick(1, 7); batch > 0; --batch) {
      scenario.add_step(random_bags(scenario.tables.tables,
                                    {.samples = pick(1, 3), .max_bag = pick(0, 20)}, random),
                        random);
    }
    const Outcome cached = expect_matches_model(device(), scenario);
    if (scenario.cache->dtype.value_or(scenario.tables.dtype) == scenario.tables.dtype) {
      expect_same_values(cached, run_on(device(), scenario.uncached()));
    }
  });
}

// Rows of several stripes and strips, which Adagrad visits twice, beside a narrow one.
TEST_P(Training, WideRows) {
  for (const DType dtype : {DType::kFp32, DType::kBf16}) {
    for (const int dim : {128, 131, 260, 520}) {
      Scenario scenario = {.tables = {.tables = {{9, dim}, {9, 4}}, .dtype = dtype},
                           .cache = CacheOptions{.policy = Policy::kDirect,
                                                 .sets = 3,
                                                 .dtype = DType::kFp32,
                                                 .write_back = WriteBack::kStochastic},
                           .optimizer = OptimizerOptions{.rule = UpdateRule::kRowwiseAdagrad,
                                                         .stochastic_rounding = true}};
      std::mt19937_64 random(1);
      for (int batch = 0; batch < 2; ++batch) {
        scenario.add_step(random_bags(scenario.tables.tables, {.samples = 2, .max_bag = 4}, random),
                          random);
      }
      expect_matches_model(device(), scenario);
    }
  }
}

// Large enough for the CPU's workers to split a table and sort it by radix, with rows that hundreds
// of indices name.
TEST_P(Training, LargePipelinedBatches) {
  for (const Policy policy : kPolicies) {
    Scenario scenario = {.tables = {.tables = {{5000, 16}, {3, 4}}},
                         .cache = CacheOptions{.policy = policy,
                                               .sets = 1024 / ways_of(policy),
                                               .write_back = WriteBack::kNearest,
                                               .pipeline_depth = 1},
                         .optimizer = OptimizerOptions{.rule = UpdateRule::kRowwiseAdagrad}};
    std::mt19937_64 random(2);
    for (int batch = 0; batch < 4; ++batch) {
      scenario.add_step(
          random_bags(scenario.tables.tables, {.samples = 110, .max_bag = 40, .skew = 9}, random),
          random);
    }
    const Traffic traffic = expect_matches_model(device(), scenario).counters.traffic;
    EXPECT_GT(traffic.inserts_blocked, 0);
    EXPECT_GT(traffic.rows_evicted, 0);
  }
}

// A GPU sums rows of 64 terms or more in tiles of 48, and those of 4,096 or more in tiles of 384.
TEST_P(Training, LongRowsAreSummedInBatchOrder) {
  std::mt19937_64 random(3);
  const auto bags_with = [&](const std::vector<int>& terms_of_rows) {
    std::vector<std::vector<std::int64_t>> bags(50);
    for (std::int64_t row = 0; row < std::ssize(terms_of_rows); ++row) {
      for (int i = 0; i < terms_of_rows[row]; ++i) bags[random() % bags.size()].push_back(row);
    }
    return bags;
  };
  for (const auto& [gradient, narrow, wide] :
       {std::tuple(DType::kFp32, 8, 132), {DType::kFp16, 5, 37}, {DType::kBf16, 4, 40}}) {
    Scenario scenario = {
        .tables = {.tables = {{9, narrow}, {9, wide}}},
        .cache =
            CacheOptions{.policy = Policy::kDirect, .sets = 7, .write_back = WriteBack::kNearest},
        .optimizer =
            OptimizerOptions{.rule = gradient == DType::kBf16 ? UpdateRule::kSgd
                                                              : UpdateRule::kRowwiseAdagrad},
        .output_type = gradient,
        .pooling = gradient == DType::kFp16 ? Pooling::kMean : Pooling::kSum,
        .is_weighted = gradient == DType::kFp32};
    const int hot = gradient == DType::kFp32 ? 4096 : 4224 + narrow % 2;
    scenario.add_step({bags_with({hot, 63, 64, 1}), bags_with({65, 96, 2, 97, 400})}, random);
    scenario.add_step({bags_with({3, 144}), bags_with({5})}, random);
    expect_matches_model(device(), scenario);
  }
}

// The zeros that fill a tile up must not meet a gradient or a weight.
TEST_P(Training, AnInfiniteTermOfALongRowStaysInItsColumn) {
  const Tables tables(device(), {.tables = {{1, 3}}});
  std::ranges::fill(floats_of(tables), 0.0F);
  Optimizer optimizer(tables, {.learning_rate = 1, .max_indices = 100});
  const DeviceBatch batch(device(), {{std::vector<std::int64_t>(99), {0}}});
  const DeviceArray<float> gradient(device(), {1, 2, 3, 1, INFINITY, 1});
  optimizer.backward(batch.view(), gradient.span());
  synchronize(device());
  EXPECT_THAT(floats_of(tables), ElementsAre(-100, -INFINITY, -298));
}

TEST_P(Training, BothRulesByHand) {
  const DeviceBatch batch(device(), {{{1}, {1, -1}}});
  const DeviceArray<float> gradient(device(), {1, 3, 0, 4});
  for (const UpdateRule rule : {UpdateRule::kSgd, UpdateRule::kRowwiseAdagrad}) {
    const Tables tables(device(), {.tables = {{2, 2}}});
    std::ranges::fill(floats_of(tables), 10.0F);
    Optimizer optimizer(tables, {.rule = rule, .learning_rate = 2, .eps = 3, .max_indices = 3});
    optimizer.backward(batch.view(), gradient.span());
    synchronize(device());
    // The gradient is (1, 7). Its mean square is 25, so Adagrad's rate is 2 / (5 + 3).
    EXPECT_THAT(floats_of(tables), rule == UpdateRule::kSgd ? ElementsAre(10.0, 10.0, 8.0, -4.0)
                                                            : ElementsAre(10.0, 10.0, 9.75, 8.25));
  }
}

TEST_P(Training, OnlyUpdatedRowsCrossTheLinkAndOnlyOnce) {
  const Tables tables(device(), {.tables = {{100, 4}}});
  std::ranges::fill(floats_of(tables), 0.0F);
  Cache cache(tables, {.max_indices = 32, .write_back = WriteBack::kNearest});
  Optimizer optimizer(tables, {.learning_rate = 1, .max_indices = 32});
  const DeviceArray<std::int32_t> slots(device(), std::vector<std::int32_t>(32));
  const DeviceArray<float> gradient(device(), {1, 1, 1, 1});
  const auto update = [&](std::int64_t row) {
    optimizer.backward(cache, DeviceBatch(device(), {{{row}}}).view(), gradient.span());
  };
  const auto written_back = [&] { return cache.counters().traffic.rows_written_back; };

  cache.prefetch(DeviceBatch(device(), one_bag(0, 32)).view(), slots.span());
  update(3);
  EXPECT_EQ(written_back(), 0);
  EXPECT_THAT(floats_of(tables), Each(0));
  cache.flush();
  cache.flush();
  EXPECT_EQ(written_back(), 1);
  EXPECT_EQ(floats_of(tables)[12], -1);

  update(5);
  cache.prefetch(DeviceBatch(device(), one_bag(32, 32)).view(), slots.span());
  cache.flush();
  const Traffic traffic = cache.counters().traffic;
  EXPECT_EQ(traffic.rows_evicted, 32);
  EXPECT_EQ(traffic.rows_written_back, 2);
  EXPECT_EQ(traffic.host_bytes_written, 32);
  EXPECT_EQ(floats_of(tables)[20], -1);
}

// A step of an eighth of the last place is lost to rounding to nearest.
TEST_P(Training, StochasticRoundingKeepsSmallUpdatesOnAverage) {
  constexpr int kDim = 4096;
  const DeviceBatch batch(device(), {{{0}}});
  const DeviceArray<float> gradient(device(), std::vector<float>(kDim, -0x1p-13F));
  const auto mean_after_8_steps = [&](bool is_stochastic, std::uint64_t seed) {
    const Tables tables(device(), {.tables = {{1, kDim}}, .dtype = DType::kFp16});
    std::vector<float> values(kDim, 1);
    encode_row(DType::kFp16, values, tables.weights(0));
    Optimizer optimizer(
        tables,
        {.learning_rate = 1, .stochastic_rounding = is_stochastic, .seed = seed, .max_indices = 1});
    for (int step = 0; step < 8; ++step) optimizer.backward(batch.view(), gradient.span());
    synchronize(device());
    decode_row(DType::kFp16, tables.weights(0), values);
    // With the same noise in every step, a column would move all 8 times or never.
    EXPECT_LT(std::ranges::max(values), 1 + 8 * 0x1p-10);
    return std::accumulate(values.begin(), values.end(), 0.0) / kDim;
  };
  EXPECT_EQ(mean_after_8_steps(false, 1), 1);
  const double mean = mean_after_8_steps(true, 1);
  EXPECT_NEAR(mean, 1 + 0x1p-10, 0.06 * 0x1p-10);  // Four standard errors.
  EXPECT_NE(mean_after_8_steps(true, 2), mean);
}

TEST_P(Training, BrokenOffsetsAreRefusedOrStayInBounds) {
  const FilledTables filled(device(), {.tables = {{50, 4}, {50, 40}}});
  Optimizer optimizer(filled.tables(), {.max_indices = 10});
  const DeviceIndices indices(device(), std::vector<std::int64_t>(10, 7), true);
  const DeviceIndices offsets(device(), {0, 9, INT64_MIN, 3, 400}, true);
  const DeviceArray<float> gradient(device(), std::vector<float>(88));
  const auto backward = [&] {
    optimizer.backward({indices.view(), offsets.view()}, gradient.span());
  };
  if (device().backend == Backend::kCpu) {
    EXPECT_THAT(backward, refuses("offset"));
  } else {
    backward();
    synchronize(device());
  }
  EXPECT_THAT(floats_of(filled.tables()), ::testing::ElementsAreArray(filled.weights()[0]));
}

TEST_P(Training, MisuseNamesItsCause) {
  const Tables tables(device(), {.tables = {{10, 4}}});
  EXPECT_THAT([&] { Optimizer(tables, {.eps = 0}); }, refuses("eps"));
  Optimizer optimizer(tables, {.max_indices = 1});
  Cache read_only(tables, {});
  Cache foreign(Tables(device(), tables.options()), {.write_back = WriteBack::kNearest});
  const DeviceBatch one(device(), {{{1}}});
  const DeviceBatch two(device(), {{{1, 2}}});
  const DeviceArray<float> gradient(device(), {0, 0, 0, 0});
  EXPECT_THAT([&] { optimizer.backward(read_only, one.view(), gradient.span()); },
              refuses("write_back"));
  EXPECT_THAT([&] { optimizer.backward(foreign, one.view(), gradient.span()); },
              refuses("different tables"));
  EXPECT_THAT([&] { optimizer.backward(two.view(), gradient.span()); }, refuses("built for 1"));
  EXPECT_THAT([&] { optimizer.backward(one.view(), gradient.span().first(3)); },
              refuses("gradient holds 3"));
}

}  // namespace
}  // namespace embcache::testing
