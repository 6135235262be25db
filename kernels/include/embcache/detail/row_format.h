// What host code and kernels both know of the layouts in embcache/rows.h.
#pragma once

#include <embcache/rows.h>

#include <cstdint>
#include <cstring>

#include "embcache/detail/arithmetic.h"

namespace embcache::detail {

// The widest access of a CUDA thread. Cache slots and packed rows are padded to a multiple of it.
inline constexpr int kChunkBytes = 16;

EMBCACHE_HOST_DEVICE constexpr bool is_packed(DType dtype) { return dtype >= DType::kFp8; }

EMBCACHE_HOST_DEVICE constexpr int header_bytes(DType dtype) {
  return dtype >= DType::kInt8 ? 4 : 0;
}

// For the types that are not packed.
EMBCACHE_HOST_DEVICE constexpr int element_bytes(DType dtype) {
  return dtype == DType::kFp32 ? 4 : 2;
}

EMBCACHE_HOST_DEVICE constexpr int element_bits(DType dtype) {
  if (!is_packed(dtype)) return 8 * element_bytes(dtype);
  if (dtype == DType::kInt2) return 2;
  return dtype == DType::kInt4 ? 4 : 8;
}

// A row's width is a multiple of this.
EMBCACHE_HOST_DEVICE constexpr int dim_step(DType dtype) {
  return is_packed(dtype) ? 32 / element_bits(dtype) : 1;
}

// The byte in which a column starts.
EMBCACHE_HOST_DEVICE constexpr int column_offset(DType dtype, int column) {
  return header_bytes(dtype) + column * element_bits(dtype) / 8;
}

EMBCACHE_HOST_DEVICE unsigned bits_of(float value) {
  unsigned bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return bits;
}

EMBCACHE_HOST_DEVICE float float_of(unsigned bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

struct RowFormat {
  DType dtype;
  Fp8Format fp8;

  // How far up an fp8 magnitude moves to line its fraction up with fp32's.
  EMBCACHE_HOST_DEVICE int fp8_shift() const { return 16 + fp8.exponent_bits; }

  // Moves the exponent to fp32's bias, and normalises subnormals on the way.
  EMBCACHE_HOST_DEVICE float fp8_factor() const {
    return float_of((254U - fp8.exponent_bias) << 23);
  }

  // Only the low byte of `code` counts.
  EMBCACHE_HOST_DEVICE float widen_fp8(unsigned code) const {
    return float_of((code & 0x80) << 24 | (code & 0x7F) << fp8_shift()) * fp8_factor();
  }
};

// Throws unless the format is valid.
void check_format(const RowFormat& format);

const char* name_of(DType dtype);

}  // namespace embcache::detail
