#include <embcache/rows.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "embcache/detail/float16.h"
#include "embcache/detail/row_format.h"
#include "kernels/require.h"

namespace embcache {

using detail::require;

const char* detail::name_of(DType dtype) {
  constexpr std::array kNames = {"fp32", "fp16", "bf16", "fp8", "int8", "int4", "int2"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

void detail::check_format(const RowFormat& format) {
  require(format.dtype >= DType::kFp32 && format.dtype <= DType::kInt2, "unknown row type");
  require(format.fp8.exponent_bits >= 1 && format.fp8.exponent_bits <= 7,
          "fp8 has 1 to 7 exponent bits, not ", format.fp8.exponent_bits);
  require(format.fp8.exponent_bias >= 0 && format.fp8.exponent_bias <= 120,
          "fp8 has an exponent bias of 0 to 120, not ", format.fp8.exponent_bias);
}

namespace {

// Elements of any width, low bits first.
class Fields {
 public:
  explicit Fields(DType dtype) : dtype_(dtype), bits_(detail::element_bits(dtype)) {}

  // The row starts as zeros.
  void put(std::byte* row, int column, unsigned field) const {
    std::byte* at = row + detail::column_offset(dtype_, column);
    if (bits_ >= 8) {
      std::memcpy(at, &field, bits_ / 8);
    } else {
      *at |= static_cast<std::byte>(field << column * bits_ % 8);
    }
  }

  unsigned get(const std::byte* row, int column) const {
    unsigned field = 0;
    std::memcpy(&field, row + detail::column_offset(dtype_, column), (bits_ + 7) / 8);
    return bits_ >= 8 ? field : field >> column * bits_ % 8 & ((1U << bits_) - 1);
  }

 private:
  DType dtype_;
  int bits_;
};

unsigned encode_fp8(const detail::RowFormat& format, float value) {
  require(!std::isnan(value), "fp8 has no NaN");
  const int fraction_bits = 7 - format.fp8.exponent_bits;
  const int lowest_exponent = 1 - format.fp8.exponent_bias;
  const float magnitude = std::min(std::abs(value), format.widen_fp8(0x7F));
  const int exponent = std::max(std::ilogb(magnitude), lowest_exponent);
  // Steps of the last place. A normal value's leading one adds 1 to the exponent field.
  const auto steps =
      static_cast<unsigned>(std::nearbyint(std::ldexp(magnitude, fraction_bits - exponent)));
  return (std::signbit(value) ? 0x80 : 0) |
         (((exponent - lowest_exponent) << fraction_bits) + steps);
}

void quantise(DType dtype, std::span<const float> values, std::byte* row) {
  require(std::ranges::all_of(values, [](float value) { return std::abs(value) <= 65504; }),
          detail::name_of(dtype), " rows hold values within fp16's range");
  const auto top = static_cast<float>((1 << detail::element_bits(dtype)) - 1);
  const auto [low, high] = std::ranges::minmax(values);
  const std::uint16_t bias_bits = detail::float_to_fp16(low);
  const float bias = detail::fp16_to_float(bias_bits);
  std::uint16_t scale_bits = detail::float_to_fp16((high - bias) / top);
  if (detail::fp16_to_float(scale_bits) <= 0) scale_bits = detail::float_to_fp16(1);
  const float scale = detail::fp16_to_float(scale_bits);

  const std::array header = {scale_bits, bias_bits};
  std::memcpy(row, header.data(), sizeof(header));
  for (int column = 0; column < std::ssize(values); ++column) {
    const float code = std::clamp(std::nearbyint((values[column] - bias) / scale), 0.0F, top);
    Fields(dtype).put(row, column, static_cast<unsigned>(code));
  }
}

void check_row(const detail::RowFormat& format, std::size_t dim, std::size_t bytes) {
  detail::check_format(format);
  const std::size_t needed = row_bytes(format.dtype, static_cast<std::int64_t>(dim));
  require(bytes == needed, "a row of ", dim, " ", detail::name_of(format.dtype), " elements is ",
          needed, " bytes, not ", bytes);
}

}  // namespace

std::size_t row_bytes(DType dtype, std::int64_t dim) {
  require(dim >= 1 && dim <= kMaxDim, "a row's width must be 1 to ", kMaxDim, ", not ", dim);
  require(dim % detail::dim_step(dtype) == 0, "the width of ", detail::name_of(dtype),
          " rows must be a multiple of ", detail::dim_step(dtype), ", not ", dim);
  const int bytes = detail::column_offset(dtype, static_cast<int>(dim));
  return detail::is_packed(dtype) ? detail::round_up(bytes, detail::kChunkBytes) : bytes;
}

void encode_row(DType dtype, std::span<const float> values, std::span<std::byte> row,
                const Fp8Format& fp8) {
  const detail::RowFormat format = {dtype, fp8};
  check_row(format, values.size(), row.size());
  std::ranges::fill(row, std::byte{0});
  if (detail::header_bytes(dtype) > 0) return quantise(dtype, values, row.data());
  const auto narrow = [&](float value) -> unsigned {
    if (dtype == DType::kFp32) return detail::bits_of(value);
    if (dtype == DType::kFp8) return encode_fp8(format, value);
    return dtype == DType::kFp16 ? detail::float_to_fp16(value) : detail::float_to_bf16(value);
  };
  for (int column = 0; column < std::ssize(values); ++column) {
    Fields(dtype).put(row.data(), column, narrow(values[column]));
  }
}

void decode_row(DType dtype, std::span<const std::byte> row, std::span<float> values,
                const Fp8Format& fp8) {
  const detail::RowFormat format = {dtype, fp8};
  check_row(format, values.size(), row.size());
  std::array<std::uint16_t, 2> header{};
  std::memcpy(header.data(), row.data(), detail::header_bytes(dtype));
  const float scale = detail::fp16_to_float(header[0]);
  const float bias = detail::fp16_to_float(header[1]);
  const auto widen = [&](unsigned field) {
    if (dtype == DType::kFp32) return detail::float_of(field);
    if (dtype == DType::kFp16) return detail::fp16_to_float(field);
    if (dtype == DType::kBf16) return detail::bf16_to_float(field);
    return dtype == DType::kFp8 ? format.widen_fp8(field)
                                : static_cast<float>(field) * scale + bias;
  };
  for (int column = 0; column < std::ssize(values); ++column) {
    values[column] = widen(Fields(dtype).get(row.data(), column));
  }
}

}  // namespace embcache
