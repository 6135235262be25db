#include <cmath>

#include "embcache/detail/float16.h"
#include "tests/support/cache_rig.h"

namespace embcache::testing {
namespace {

class Lookup : public OnTarget {
 protected:
  static void expect_plain_sums(const TablesOptions& options, const BagOptions& shape) {
    const FilledTables filled(device(), options);
    std::mt19937_64 random(4);
    const Bags bags = random_bags(options.tables, shape, random);
    const DeviceBatch batch(device(), bags);
    const DeviceArray<float> output = filled.output_for(bags);
    filled.tables().lookup(batch.view(), output.span());
    EXPECT_EQ(output.read(), filled.pooled(bags));
  }
};
EMBCACHE_ON_EVERY_TARGET(Lookup);

TEST_P(Lookup, EveryWidthInEitherPlacement) {
  const std::vector<std::vector<int>> mixes = {
      {1, 2, 3, 4, 5, 7, 15, 17, 31, 33, 100, 129, 250, 261}, {8, 16, 32, 64, 96, 128, 256, 520}};
  for (const DType dtype : {DType::kFp32, DType::kFp16}) {
    for (const Placement placement : {Placement::kDevice, Placement::kHost}) {
      for (const std::vector<int>& widths : mixes) {
        TablesOptions options = {.dtype = dtype};
        for (const int dim : widths) options.tables.push_back({40, dim, placement});
        expect_plain_sums(options, {.samples = 3, .max_bag = 70});
      }
    }
  }
}

// The CPU walks a bag once per tile of columns, and remembers only so many of its rows.
TEST_P(Lookup, LongBagsOfWideRows) {
  expect_plain_sums({.tables = {{500, 150}}}, {.samples = 6, .max_bag = 1500});
}

// The CPU writes an output this large around its caches, from several tasks.
TEST_P(Lookup, ALargeOutput) {
  expect_plain_sums({.tables = {{100, 496}, {100, 512}, {9, 16}}}, {.samples = 1100, .max_bag = 3});
}

TEST_P(Lookup, EveryFp16ValueWidensExactly) {
  constexpr int kValues = 1 << 16;
  const Tables tables(device(), {.tables = {{1, kValues}}, .dtype = DType::kFp16});
  auto* weights = reinterpret_cast<std::uint16_t*>(tables.weights(0).data());
  for (int bits = 0; bits < kValues; ++bits) weights[bits] = bits;
  const DeviceBatch batch(device(), {{{0}}});
  const DeviceArray<float> output(device(), std::vector<float>(kValues));
  tables.lookup(batch.view(), output.span());
  const std::vector<float> values = output.read();
  for (int bits = 0; bits < kValues; ++bits) {
    const float expected = detail::fp16_to_float(bits);
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(values[bits]) : values[bits] == expected) << bits;
  }
}

}  // namespace
}  // namespace embcache::testing
