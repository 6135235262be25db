// Where FBGEMM's bitonic network leaves the ways that tie for the lowest cost, without running it.
// Their paths depend only on which ways they are. Once a block is sorted they lead it, so from then
// on only their number matters, and three small tables trace a place back to its way.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

namespace embcache::detail::cpu {

class TieOrder {
 public:
  TieOrder() {
    for (unsigned tied = 0; tied < 256; ++tied) eights_[tied] = sources<8>(tied, 1);
    for (int low = 0; low <= 16; ++low) {
      for (int high = 0; high <= 16; ++high) {
        whole_[low][high] = sources<32>(leading(low) | leading(high) << 16, 16);
        if (low > 8 || high > 8) continue;
        sixteens_[low][high] = sources<16>(leading(low) | leading(high) << 8, 8);
      }
    }
  }

  // `tied` has a bit for each of those ways, and `place` is below their number.
  [[gnu::always_inline]] std::uint32_t way_at(std::uint32_t tied, std::size_t place) const {
    const auto byte = [tied](std::uint32_t i) { return tied >> 8 * i & 0xFF; };
    const std::uint32_t in_whole =
        whole_[std::popcount(tied & 0xFFFF)][std::popcount(tied >> 16)][place];
    const std::uint32_t pair = in_whole / 16 * 2;
    const std::uint32_t in_sixteen =
        sixteens_[std::popcount(byte(pair))][std::popcount(byte(pair + 1))][in_whole % 16];
    const std::uint32_t eight = pair + in_sixteen / 8;
    return 8 * eight + eights_[byte(eight)][in_sixteen % 8];
  }

 private:
  template <int kSize>
  using Sources = std::array<std::uint8_t, kSize>;

  static std::uint32_t leading(int count) { return (1U << count) - 1; }

  // Runs the network on a block whose pieces of `sorted` positions are in order already.
  template <int kSize>
  static Sources<kSize> sources(std::uint32_t tied, int sorted) {
    Sources<kSize> from;
    for (int i = 0; i < kSize; ++i) from[i] = i;
    const auto exchange = [&](int partner) {
      for (int i = 0; i < kSize; ++i) {
        const int j = (i ^ partner) % kSize;
        if (i < j && (tied >> from[i] & 1) < (tied >> from[j] & 1)) std::swap(from[i], from[j]);
      }
    };
    for (int half = sorted; half < kSize; half *= 2) {
      exchange(2 * half - 1);
      for (int stride = half / 2; stride > 0; stride /= 2) exchange(stride);
    }
    return from;
  }

  std::array<Sources<8>, 256> eights_;
  std::array<std::array<Sources<16>, 9>, 9> sixteens_;
  std::array<std::array<Sources<32>, 17>, 17> whole_;
};

}  // namespace embcache::detail::cpu
