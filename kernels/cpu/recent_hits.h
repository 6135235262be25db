#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "embcache/detail/parallel.h"
#include "kernels/cpu/set_search.h"

namespace embcache::detail::cpu {

// Slots of keys that a worker has already found in this batch. Half of a skewed batch repeats one
// of them, and then needs neither its hash nor a search of its set. Keys must fit 32 bits.
class RecentHits {
 public:
  // In a shorter stretch, starting empty costs more than the repeats save.
  static constexpr std::int64_t kFewestIndices = 8192;

  // Gives each index of the block its recent slot, or kNoSlot. Returns the others that name a row,
  // without their sets, and adds the number of repeats to `repeats`.
  std::span<Request> sift(const IndexView indices, const TableView table, const Range block,
                          std::int32_t* slots, Request* room, std::int64_t& repeats) {
    std::size_t count = 0;
    std::int64_t known = 0;
    for (std::int64_t position = block.begin; position < block.end; ++position) {
      const std::int64_t index = indices[position];
      if (!table.holds(index)) [[unlikely]] {
        slots[position] = kNoSlot;
        continue;
      }
      const std::int64_t key = table.first_key + index;
      const Entry entry = entry_of(key);
      const int is_new = entry.tag != tag_of<std::uint32_t>(key) ? 1 : 0;
      slots[position] = entry.slot | -is_new;
      room[count].key = key;
      room[count].position = static_cast<std::int32_t>(position);
      count += is_new;
      ++known;
    }
    known -= static_cast<std::int64_t>(count);
    repeats += known;
    credit_ += kLookupsPerRepeat * known - (block.end - block.begin);
    return {room, count};
  }

  // A miss empties the entry, which saves a mispredicted branch.
  void remember(std::int64_t key, std::int32_t slot) {
    entry_of(key) = {tag_of<std::uint32_t>(key) & ~static_cast<std::uint32_t>(slot >> 31), slot};
  }

  // False once repeats have proved too rare.
  bool pays() const { return credit_ > 0; }

 private:
  static constexpr int kBits = 12;
  static constexpr std::int64_t kLookupsPerRepeat = 4;

  struct Entry {
    std::uint32_t tag;
    std::int32_t slot;
  };

  Entry& entry_of(std::int64_t key) {
    return entries_[static_cast<std::uint32_t>(key) * 0x9E3779B9U >> (32 - kBits)];
  }

  std::array<Entry, 1 << kBits> entries_{};
  std::int64_t credit_ = 2048;
};

}  // namespace embcache::detail::cpu
