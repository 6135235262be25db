#include <embcache/rows.h>
#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "embcache/detail/float16.h"
#include "embcache/detail/update_math.h"
#include "tests/support/refuses.h"

namespace embcache::testing {
namespace {

std::vector<int> encoded(DType dtype, const std::vector<float>& values, const Fp8Format& fp8 = {}) {
  std::vector<std::byte> row(row_bytes(dtype, std::ssize(values)), std::byte{0xEE});
  encode_row(dtype, values, row, fp8);
  std::vector<int> bytes(row.size());
  std::ranges::transform(row, bytes.begin(), std::to_integer<int>);
  return bytes;
}

std::vector<float> round_trip(DType dtype, std::vector<float> values) {
  std::vector<std::byte> row(row_bytes(dtype, std::ssize(values)));
  encode_row(dtype, values, row);
  decode_row(dtype, row, values);
  return values;
}

std::vector<int> padded_to_16(std::vector<int> bytes) {
  bytes.resize(16);
  return bytes;
}

TEST(Rows, ArePaddedAsFbgemmsAre) {
  EXPECT_EQ(row_bytes(DType::kInt8, 128), 144);
  EXPECT_EQ(row_bytes(DType::kInt4, 128), 80);
  EXPECT_EQ(row_bytes(DType::kInt2, 128), 48);
  EXPECT_EQ(row_bytes(DType::kInt8, 12), 16);
  EXPECT_EQ(row_bytes(DType::kFp8, 128), 128);
  EXPECT_EQ(row_bytes(DType::kFp8, 20), 32);
  EXPECT_EQ(row_bytes(DType::kBf16, 3), 6);
}

// In fp16, 0.5 is 0x3800, 1 is 0x3C00, 2 is 0x4000 and -1 is 0xBC00.
TEST(Rows, QuantisedOnesAreScaleThenBiasThenCodesLowBitsFirst) {
  const std::vector<float> int8 = {-1, 126.5, 0, 7};
  const std::vector<float> int4 = {-1, 29, 1, 3, 5, 7, 9, 11};
  const std::vector<float> int2 = {2, 3, 4, 5, 5, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3};
  EXPECT_EQ(encoded(DType::kInt8, int8), padded_to_16({0, 0x38, 0, 0xBC, 0, 255, 2, 16}));
  EXPECT_EQ(encoded(DType::kInt4, int4), padded_to_16({0, 0x40, 0, 0xBC, 0xF0, 0x21, 0x43, 0x65}));
  EXPECT_EQ(encoded(DType::kInt2, int2), padded_to_16({0, 0x3C, 0, 0x40, 0xE4, 0x03, 0, 0x40}));
  EXPECT_EQ(round_trip(DType::kInt8, int8), int8);
  EXPECT_EQ(round_trip(DType::kInt4, int4), int4);
  EXPECT_EQ(round_trip(DType::kInt2, int2), int2);
  EXPECT_THAT(round_trip(DType::kInt8, {3, 3, 3, 3}), ::testing::Each(3));
}

TEST(Rows, Fp8RoundsToNearestEvenAndSaturates) {
  EXPECT_EQ(encoded(DType::kFp8, {1, -2, 480, 0x1p-9}), padded_to_16({0x38, 0xC0, 0x7F, 0x01}));
  EXPECT_EQ(encoded(DType::kFp8, {1, 1.25, 0, -INFINITY}, {5, 15}),
            padded_to_16({0x3C, 0x3D, 0, 0xFF}));
  EXPECT_THAT(round_trip(DType::kFp8, {1.0625, 1.1875, 1.96875, 1e9, 0x1p-10, 0x3p-10, 0xFp-10, 0}),
              ::testing::ElementsAre(1, 1.25, 2, 480, 0, 0x1p-8, 0x1p-6, 0));
}

TEST(Rows, WhatCannotBeStoredIsRefused) {
  EXPECT_THAT([] { encoded(DType::kFp8, {0, 0, 0, NAN}); }, refuses("NaN"));
  EXPECT_THAT([] { encoded(DType::kInt8, {0, 0, 0, 1e5}); }, refuses("range"));
  EXPECT_THAT([] { encode_row(DType::kInt8, std::vector<float>(4), {}); }, refuses("16 bytes"));
}

TEST(StochasticRounding, PicksANeighbourWithOddsThatLeaveNoBias) {
  const auto expect_unbiased = [](DType dtype, float low, float high) {
    const float value = low + (high - low) * 0.375F;
    int highs = 0;
    for (unsigned noise = 0; noise < 1 << 16; ++noise) {
      const float rounded = detail::round_stochastically(dtype, value, noise);
      ASSERT_TRUE(rounded == low || rounded == high) << value;
      ASSERT_EQ(detail::round_stochastically(dtype, low, noise), low);
      highs += rounded == high ? 1 : 0;
    }
    EXPECT_EQ(highs, 0.375 * (1 << 16)) << value;
  };
  // Zero, subnormals, the first normal, a binade's end, the largest, and negatives.
  for (const int bits : {0, 1, 0x3FF, 0x400, 0x3BFF, 0x7BFE, 0x8000, 0xC123}) {
    expect_unbiased(DType::kFp16, detail::fp16_to_float(bits), detail::fp16_to_float(bits + 1));
    expect_unbiased(DType::kBf16, detail::bf16_to_float(bits), detail::bf16_to_float(bits + 1));
  }
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    EXPECT_EQ(detail::round_stochastically(dtype, -INFINITY, 0xFFFF), -INFINITY);
    EXPECT_TRUE(std::isnan(detail::round_stochastically(dtype, NAN, 0xFFFF)));
  }
}

}  // namespace
}  // namespace embcache::testing
