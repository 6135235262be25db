// Portable conversions of the 16-bit formats. Narrowing rounds to nearest, ties to even. A NaN
// narrows to CUDA's. GCC's _Float16 is a library call without F16C, and takes five times as long.
#pragma once

#include <bit>
#include <cstdint>

namespace embcache::detail {

inline float bf16_to_float(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

inline std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return 0x7FFF;
  return static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

inline float fp16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = std::uint32_t{bits & 0x8000U} << 16;
  const std::uint32_t shifted = std::uint32_t{bits & 0x7FFFU} << 13;
  if ((bits & 0x7C00) == 0x7C00) return std::bit_cast<float>(sign | 0x7F800000 | shifted);
  // The product moves the exponent to fp32's bias, and normalises subnormals on the way.
  const float magnitude = std::bit_cast<float>(shifted) * 0x1p112F;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(magnitude));
}

inline std::uint16_t float_to_fp16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = bits >> 16 & 0x8000;
  const std::uint32_t magnitude = bits & 0x7FFFFFFF;
  std::uint32_t narrow = 0;
  if (magnitude > 0x7F800000) {
    narrow = 0x7FFF;
  } else if (magnitude >= std::bit_cast<std::uint32_t>(65520.0F)) {
    narrow = 0x7C00;
  } else if (magnitude < std::bit_cast<std::uint32_t>(0x1p-14F)) {
    // Beside 0.5 an fp32 step is an fp16 subnormal's step, so the addition does the rounding.
    narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
             std::bit_cast<std::uint32_t>(0.5F);
  } else {
    narrow = (magnitude - (112U << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  }
  return static_cast<std::uint16_t>(sign | narrow);
}

}  // namespace embcache::detail
