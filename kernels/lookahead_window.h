// Which keys the announced batches will use: a Bloom filter for each batch, interleaved so that one
// cell has a bit of each. Setting a bit is an OR, so no race can change the outcome.
#pragma once

#include <cstdint>

#include "embcache/detail/arithmetic.h"

namespace embcache::detail {

struct LookaheadWindow {
  using Word = unsigned long long;  // The type of CUDA's 64-bit atomicOr.

  static constexpr int kProbes = 3;
  static constexpr int kCellsPerIndex = 32;
  static constexpr int kFewestCellsPerIndex = 12;
  // A set's keys fall close together, so ranking its ways reads few cache lines. They spread over
  // this many cells more than its share, which evens out the load.
  static constexpr std::int64_t kMinCells = 256;

  Word* words;
  std::uint64_t* announced;  // The stamp of the last batch that was.
  std::int64_t word_count;
  std::uint64_t cells_per_set;  // With 16 bits of fraction.
  int batches;                  // Zero without a window.
  int cell_shift;               // A cell has 2^this bits.

  EMBCACHE_HOST_DEVICE int cell_bits() const { return 1 << cell_shift; }

  // The stamp that the next announced batch will get. A prefetch may have come unannounced.
  EMBCACHE_HOST_DEVICE std::uint64_t next_stamp(std::uint64_t now) const {
    return (*announced > now ? *announced : now) + 1;
  }
  EMBCACHE_HOST_DEVICE int bit_of(std::uint64_t stamp) const {
    return static_cast<int>(stamp & (cell_bits() - 1));
  }
  // That batch's bit in each cell of a word.
  EMBCACHE_HOST_DEVICE Word bits_of(std::uint64_t stamp) const {
    Word bits = Word{1} << bit_of(stamp);
    for (int width = cell_bits(); width < 64; width *= 2) bits |= bits << width;
    return bits;
  }

  // Calls visit(word, where the cell starts in it) for each of the key's cells.
  template <typename Visit>
  EMBCACHE_HOST_DEVICE void for_each_cell(std::int64_t key, std::uint32_t set,
                                          const Visit& visit) const {
    const std::uint64_t first = set * cells_per_set >> 16;
    const std::uint64_t share = (cells_per_set >> 16) + kMinCells;
    const std::uint64_t span = share < UINT32_MAX ? share : UINT32_MAX;
    std::uint64_t hash = mix(~static_cast<std::uint64_t>(key));
    for (int probe = 0; probe < kProbes; ++probe, hash *= 0x9E3779B97F4A7C15ULL) {
      const std::uint64_t bit = (first + ((hash >> 32) * span >> 32)) << cell_shift;
      visit(words[bit / 64], static_cast<int>(bit % 64));
    }
  }

  // The window as one prefetch sees it.
  struct Horizon {
    Word known;  // Bit i is for batch now + 1 + i.
    int first_bit;
  };
  EMBCACHE_HOST_DEVICE Horizon horizon(std::uint64_t now) const {
    if (batches == 0 || *announced <= now) return {0, 0};
    const std::uint64_t ahead = *announced - now;
    const auto bits = static_cast<std::uint64_t>(cell_bits());
    const std::uint64_t overwritten = ahead > bits ? ahead - bits : 0;
    return {low_bits(ahead) & low_bits(batches) & ~low_bits(overwritten), bit_of(now + 1)};
  }

  // 1 if the next batch uses the key, 2 for the one after, and so on; 0 if none is known to.
  EMBCACHE_HOST_DEVICE int next_use(const Horizon& horizon, std::int64_t key,
                                    std::uint32_t set) const {
    if (horizon.known == 0) return 0;
    Word uses = low_bits(cell_bits());
    for_each_cell(key, set, [&](const Word& word, int shift) { uses &= word >> shift; });
    const Word wrapped = uses << ((cell_bits() - horizon.first_bit) & 63);
    return first_set_bit((uses >> horizon.first_bit | wrapped) & horizon.known);
  }

  EMBCACHE_HOST_DEVICE static Word low_bits(std::uint64_t count) {
    return count < 64 ? (Word{1} << count) - 1 : ~Word{0};
  }
};

}  // namespace embcache::detail
