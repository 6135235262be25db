#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "embcache/detail/arithmetic.h"

namespace embcache::bench {

// Linux grants more memory than it has and then kills the process, so a reader keeps count itself.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t bytes) : total_(bytes), left_(bytes) {}

  void spend(std::size_t bytes, std::string_view what) {
    if (bytes > left_) {
      refuse("{} is too large to read in the {} of memory that is available; cut it shorter", what,
             byte_size(total_));
    }
    left_ -= bytes;
  }

 private:
  std::size_t total_;
  std::size_t left_;
};

// A flat hash table from ids to 32-bit numbers. An id of up to 8 bytes lies in its slot, so it
// costs one cache miss, which `prefetch` can hide. One table takes words or texts, not both.
class IdTable {
 public:
  static constexpr std::size_t kMaxIds = std::size_t{1} << 30;

  class Key {
   public:
    Key() = default;
    explicit Key(std::uint64_t word) : word_(word), tag_(tag_of(detail::mix(word), kWord)) {}
    // The text has no zero byte, is not empty, and must outlive the key.
    explicit Key(std::string_view text) {
      if (text.size() <= sizeof(word_)) {
        *this = Key(packed(text));
      } else {
        tag_ = tag_of(std::hash<std::string_view>()(text), kText);
        text_ = text;
      }
    }

   private:
    friend IdTable;

    static std::uint32_t tag_of(std::uint64_t hash, std::uint32_t kind) {
      return static_cast<std::uint32_t>(hash << 2) | kind;
    }

    // Overlapping loads, since a copy of unknown length is a call.
    static std::uint64_t packed(std::string_view text) {
      const std::size_t size = text.size();
      const auto load = [&](std::size_t at, auto value) {
        std::memcpy(&value, text.data() + at, sizeof(value));
        return std::uint64_t{value} << 8 * at;
      };
      if (size >= 4) return load(0, std::uint32_t{}) | load(size - 4, std::uint32_t{});
      return load(0, std::uint8_t{}) | load(size / 2, std::uint8_t{}) |
             load(size - 1, std::uint8_t{});
    }

    std::uint64_t word_ = 0;
    std::uint32_t tag_ = 0;
    std::string_view text_;
  };

  void prefetch(const Key& key) const { __builtin_prefetch(slots_.data() + home_of(key.tag_)); }

  std::optional<std::uint32_t> find(const Key& key) const {
    for (std::size_t at = home_of(key.tag_);; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.tag == key.tag_ && holds(slot, key)) return slot.number;
      if (slot.tag == 0) return std::nullopt;
    }
  }

  // The key must be new. Throws UsageError past kMaxIds.
  void insert(const Key& key, std::uint32_t number);

  // The memory that inserting the key would take, on top of what the table holds.
  std::size_t bytes_to_insert(const Key& key) const;

 private:
  // The low bits of a tag, whose others are the hash. An empty slot has neither.
  static constexpr std::uint32_t kWord = 1;
  static constexpr std::uint32_t kText = 2;

  struct Slot {
    std::uint64_t word = 0;  // Or where the text starts in `texts_`.
    std::uint32_t tag = 0;
    std::uint32_t number = 0;
  };

  std::size_t home_of(std::uint32_t tag) const { return tag * slots_.size() >> 32; }

  bool holds(const Slot& slot, const Key& key) const {
    if (key.text_.empty()) return slot.word == key.word_;
    return texts_.compare(slot.word, key.text_.size(), key.text_) == 0 &&
           texts_[slot.word + key.text_.size()] == '\0';
  }

  static std::vector<Slot> empty_slots(std::size_t count);
  std::size_t slots_for_one_more() const;
  void place(const Slot& slot);

  std::vector<Slot> slots_ = std::vector<Slot>(1);
  std::string texts_;  // Each ends in a zero byte.
  std::size_t size_ = 0;
};

}  // namespace embcache::bench
