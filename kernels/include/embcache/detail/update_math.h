// The arithmetic of an update, which every back end and the benches' reference must do alike.
#pragma once

#include <cstdint>

#include "embcache/detail/row_format.h"

namespace embcache::detail {

// A row's squared gradients go into this many running sums, by column modulo it. The upper half of
// the sums is then added to the lower until one is left. Warps and CPU vectors both suit that
// order.
inline constexpr int kSquareSums = 128;

// Counter-based: no state and no order, so every schedule rounds alike.
class Noise {
 public:
  EMBCACHE_HOST_DEVICE Noise(std::uint64_t seed, std::uint64_t step, std::int64_t row)
      : row_(mix(mix(mix(seed + kGolden) + step) + kGolden * static_cast<std::uint64_t>(row))) {}

  // 16 bits for each of the four columns from 4 * quad on, lowest first.
  EMBCACHE_HOST_DEVICE std::uint64_t for_quad(int quad) const {
    return mix(row_ + kGolden * static_cast<std::uint64_t>(quad + 1));
  }

 private:
  static constexpr std::uint64_t kGolden = 0x9E3779B97F4A7C15ULL;
  std::uint64_t row_;
};

// Write-back has no seed of its own; its step is the cache's stamp, and its row the slot.
inline constexpr std::uint64_t kWriteBackSeed = ~std::uint64_t{0};

// One of the two fp16 or bf16 values around `value`, the nearer being the likelier. Only the low 16
// bits of `noise` count. A value beyond the largest finite one is left to round to nearest.
EMBCACHE_HOST_DEVICE float round_stochastically(DType dtype, float value, unsigned noise) {
  noise &= 0xFFFF;
  const unsigned bits = bits_of(value);
  const unsigned magnitude = bits & 0x7FFFFFFF;
  if (dtype == DType::kBf16)
    return magnitude < 0x7F7F0000 ? float_of((bits + noise) & ~0xFFFFU) : value;
  if (magnitude >= bits_of(65504.0F)) return value;
  if (magnitude >= bits_of(0x1p-14F)) return float_of((bits + (noise >> 3)) & ~0x1FFFU);
  // Subnormals are whole steps of 2^-24.
  const unsigned steps = (static_cast<unsigned>(float_of(magnitude) * 0x1p40F) + noise) >> 16;
  return float_of(bits_of(static_cast<float>(steps) * 0x1p-24F) | (bits ^ magnitude));
}

}  // namespace embcache::detail
