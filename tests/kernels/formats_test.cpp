// Row types, cache types, output types and pooling modes, on every target.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>

#include "embcache/detail/row_format.h"
#include "tests/support/property.h"
#include "tests/support/refuses.h"
#include "tests/support/scenario.h"

namespace embcache::testing {
namespace {

class Formats : public OnTarget {};
EMBCACHE_ON_EVERY_TARGET(Formats);

TEST_P(Formats, AnyMixMatchesTheModel) {
  check_property([] {
    const bool is_packed = pick(0, 1) == 0;
    Scenario scenario = {
        .tables = {.dtype = is_packed ? kPackedTypes.at(pick(0, 3)) : kFloatTypes.at(pick(0, 2)),
                   .fp8 = {pick(2, 5), pick(0, 15)}},
        .output_type = kFloatTypes.at(pick(0, 2)),
        .pooling = pick(0, 1) == 0 ? Pooling::kSum : Pooling::kMean,
        .is_weighted = pick(0, 1) == 0,
        .format = {pick(0, 1) == 0, pick(0, 1) == 0, pick(0, 1) * 40}};
    const int step = is_packed ? detail::dim_step(scenario.tables.dtype) : pick(1, 8);
    for (int t = pick(1, 3); t > 0; --t) {
      scenario.tables.tables.push_back({pick(1, 90), step * pick(1, 160 / step),
                                        pick(0, 1) == 0 ? Placement::kDevice : Placement::kHost,
                                        t == 1 || pick(0, 2) > 0});
    }
    if (pick(0, 3) > 0) {
      scenario.cache = {.policy = kPolicies.at(pick(0, 4)), .sets = pick(1, 2)};
      if (pick(0, 2) > 0) scenario.cache->dtype = kFloatTypes.at(pick(0, 2));
    }
    std::mt19937_64 random = pick_random();
    for (int batch = 0; batch < 2; ++batch) {
      scenario.add_step(
          random_bags(scenario.tables.tables, {.samples = pick(1, 4), .max_bag = 40}, random),
          random);
    }
    expect_matches_model(device(), scenario);
  });
}

// Wider than a warp's stripe, a CPU's tile and the strips in which it converts.
TEST_P(Formats, EveryTypeAtNarrowAndWideWidths) {
  for (const DType dtype : {DType::kBf16, DType::kFp8, DType::kInt8, DType::kInt4, DType::kInt2}) {
    const int step = detail::dim_step(dtype);
    Scenario scenario = {.tables = {.dtype = dtype}, .output_type = DType::kFp16};
    for (const int dim : {step, 3 * step, 128, 1040 + step})
      scenario.tables.tables.push_back({12, dim});
    std::mt19937_64 random(1);
    scenario.add_step(random_bags(scenario.tables.tables, {.samples = 2, .max_bag = 9}, random),
                      random);
    const Outcome uncached = expect_matches_model(device(), scenario);
    // A cache that can hold the rows exactly changes no output.
    for (const DType cache_type : {dtype, DType::kFp32}) {
      scenario.cache = {.policy = Policy::kDirect, .sets = 20, .dtype = cache_type};
      expect_same_values(expect_matches_model(device(), scenario), uncached);
    }
  }
}

// A GPU sums codes at a fraction of their size, and takes a row's words four at a time.
TEST_P(Formats, QuantisedRowsKeepTheirBitsAtAnyScaleAndWidth) {
  // As fp16: the smallest subnormal, an ordinary number, and the largest.
  constexpr std::array<std::uint16_t, 6> kFactors = {0x0001, 0x8001, 0x2E66,
                                                     0xC5A3, 0x7BFF, 0xFBFF};
  constexpr std::int64_t kRows = kFactors.size() * kFactors.size();
  std::mt19937_64 random(3);
  Bags bags = one_bag(0, kRows);
  for (std::int64_t row = 0; row < kRows; ++row) bags[0].push_back({row, row});
  const DeviceBatch batch(device(), bags);
  std::vector<float> weights(3 * kRows);
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = i % 4 < 2 ? 1.3e-36F : 0.7e28F;
  const DeviceArray<float> weights_there(device(), weights);

  for (const DType dtype : {DType::kInt8, DType::kInt4, DType::kInt2}) {
    for (const int words : {1, 2, 3, 4, 5, 7, 8}) {
      const int dim = words * detail::dim_step(dtype);
      const Tables tables(device(), {.tables = {{kRows, dim}}, .dtype = dtype});
      std::vector<float> values(kRows * dim);
      for (std::int64_t row = 0; row < kRows; ++row) {
        const std::span bytes =
            tables.weights(0).subspan(row * row_bytes(dtype, dim), row_bytes(dtype, dim));
        for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
        const std::array header = {kFactors.at(row / kFactors.size()),
                                   kFactors.at(row % kFactors.size())};
        std::ranges::copy(std::as_bytes(std::span(header)), bytes.begin());
        decode_row(dtype, bytes, std::span(values).subspan(row * dim, dim));
      }
      for (const bool is_weighted : {false, true}) {
        std::vector<float> expected;
        auto weight = weights.begin();
        for (const std::vector<std::int64_t>& bag : bags[0]) {
          std::vector<float> sums(dim);
          for (const std::int64_t row : bag)
            add_scaled(sums, &values[row * dim], is_weighted ? *weight++ : 1);
          expected.insert(expected.end(), sums.begin(), sums.end());
        }
        const DeviceArray<float> output(device(), std::vector<float>(expected.size()));
        tables.lookup({batch.view().indices, batch.view().offsets,
                       weights_there.span().first(is_weighted ? weights.size() : 0)},
                      output.span());
        EXPECT_EQ(output.read(), expected) << dim;
      }
    }
  }
}

TEST_P(Formats, EveryFp8CodeWidensExactly) {
  for (const Fp8Format fp8 : {Fp8Format{4, 7}, {5, 15}, {1, 0}, {7, 0}, {7, 63}, {1, 120}}) {
    const Tables tables(device(), {.tables = {{1, 256}}, .dtype = DType::kFp8, .fp8 = fp8});
    std::vector<float> expected;
    const int fraction_bits = 7 - fp8.exponent_bits;
    for (int code = 0; code < 256; ++code) {
      tables.weights(0)[code] = static_cast<std::byte>(code);
      const int exponent = (code & 0x7F) >> fraction_bits;
      const int steps = code % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
      expected.push_back(std::ldexp(static_cast<float>(code < 128 ? steps : -steps),
                                    std::max(exponent, 1) - fp8.exponent_bias - fraction_bits));
    }
    const DeviceBatch batch(device(), {{{0}}});
    const DeviceArray<float> output(device(), std::vector<float>(256));
    tables.lookup(batch.view(), output.span());
    EXPECT_EQ(output.read(), expected);
  }
}

TEST_P(Formats, AWeightedMeanByHand) {
  const Tables tables(device(), {.tables = {{2, 1}}});
  std::ranges::copy(std::array{2.0F, 10.0F}, reinterpret_cast<float*>(tables.weights(0).data()));
  const DeviceBatch bags(device(), {{{0, -1, 1, 1}, {}}});
  // A pruned index counts towards the length, and its weight is never used.
  const DeviceArray<float> weights(device(), {3, NAN, 1, -0.5});
  const DeviceArray<float> output(device(), {7, 7});
  tables.lookup({bags.view().indices, bags.view().offsets, weights.span(), Pooling::kMean},
                output.span());
  EXPECT_THAT(output.read(), ::testing::ElementsAre(2.75, 0));
}

TEST_P(Formats, ManagedTablesMixWithTheOthers) {
  if (GetParam().name == "gpu" && std::getenv("EMBCACHE_TEST_MANAGED") == nullptr) {
    GTEST_SKIP() << "managed memory on a GPU needs EMBCACHE_TEST_MANAGED";
  }
  Scenario scenario = {.cache = CacheOptions{.write_back = WriteBack::kNearest},
                       .optimizer = OptimizerOptions()};
  for (const Placement placement : {Placement::kDevice, Placement::kHost, Placement::kManaged}) {
    for (const bool is_cached : {false, true})
      scenario.tables.tables.push_back({40, 8, placement, is_cached});
  }
  const TablesMemory memory = Tables::memory_needed(scenario.tables);
  EXPECT_THAT((std::array{memory.device_bytes, memory.host_bytes, memory.managed_bytes}),
              ::testing::Each(2 * 40 * 32));
  std::mt19937_64 random(2);
  for (int batch = 0; batch < 3; ++batch) {
    scenario.add_step(random_bags(scenario.tables.tables, {.samples = 3, .max_bag = 12}, random),
                      random);
  }
  expect_matches_model(device(), scenario);
}

TEST_P(Formats, ImpossibleOnesAreRefused) {
  EXPECT_THAT(
      [&] {
        Tables(device(), {.tables = {{9, 12}}, .dtype = DType::kInt4});
      },
      refuses("multiple of 8"));
  EXPECT_THAT(
      [&] {
        Tables(device(), {.tables = {{9, 4}}, .fp8 = {8, 7}});
      },
      refuses("exponent bits"));
  const Tables floats(device(), {.tables = {{9, 8}}});
  const Tables codes(device(), {.tables = {{9, 8}}, .dtype = DType::kInt4});
  EXPECT_THAT([&] { Cache(floats, {.dtype = DType::kInt8}); }, refuses("not int8"));
  EXPECT_THAT([&] { Cache(codes, {.write_back = WriteBack::kNearest}); }, refuses("only read"));
  EXPECT_THAT([&] { Optimizer(codes, {}); }, refuses("only read"));

  const DeviceBatch bags(device(), {{{1, 2}}});
  const DeviceArray<float> values(device(), std::vector<float>(8));
  EXPECT_THAT(
      [&] {
        floats.lookup(bags.view(), {DType::kInt8, std::as_writable_bytes(values.span())});
      },
      refuses("output must be"));
  EXPECT_THAT(
      [&] {
        floats.lookup({bags.view().indices, bags.view().offsets, values.span()}, values.span());
      },
      refuses("8 weights for 2"));
}

}  // namespace
}  // namespace embcache::testing
