// A stand-in for a model's dense layers: multiply-adds that keep every core busy and touch almost
// no memory. On a GPU it runs as many short blocks, between which other streams' kernels get in.
#pragma once

#include <embcache/device.h>

#include <cmath>
#include <cstdint>
#include <span>

namespace embcache::detail {

// A piece is a warp's worth: 32 lanes, each with independent chains of steps.
inline constexpr int kDenseChains = 8;
inline constexpr int kDenseSteps = 125;
inline constexpr int kDenseMultiplyAdds = 32 * kDenseChains * kDenseSteps;

inline std::int64_t dense_pieces_for(double flop) {
  return std::llround(flop / (2 * kDenseMultiplyAdds));
}

// Runs a piece for each element of `counts`, which gets the multiply-adds that the piece really
// did.
void run_dense_work(const Device& device, std::span<std::uint32_t> counts, Stream stream);

}  // namespace embcache::detail
