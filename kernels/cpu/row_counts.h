#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "embcache/detail/memory_prefetch.h"
#include "kernels/backend.h"

namespace embcache::detail::cpu {

// A count for every key: an array over all keys or, where the caller's bound on distinct rows makes
// that smaller, a hash table. Threads may use it at once for different keys.
class RowCounts {
 public:
  RowCounts(const CacheSetup& setup, Storage& storage) {
    const std::int64_t keys = setup.tables.total_keys;
    const std::int64_t bound = setup.options.max_distinct_rows;
    if (bound > 0 && bound < keys / 8) {
      const std::uint64_t entries = std::bit_ceil(static_cast<std::uint64_t>(bound) * 3 / 2 + 1);
      mask_ = entries - 1;
      hashed_ = storage.metadata<Entry>(static_cast<std::int64_t>(entries));
    } else {
      dense_ = storage.metadata<std::uint64_t>(keys);
    }
  }

  void prefetch(std::int64_t key) const {
    if (hashed_ != nullptr) {
      prefetch_line(hashed_ + home_of(key));
    } else {
      prefetch_line(dense_ + key);
    }
  }

  // Null when the hash table is full: the caller's bound was wrong.
  std::uint64_t* find(std::int64_t key) {
    if (hashed_ == nullptr) return dense_ + key;
    const std::uint64_t tag = key + 1;
    for (std::uint64_t step = 0, home = home_of(key); step <= mask_; ++step) {
      Entry& entry = hashed_[(home + step) & mask_];
      const std::atomic_ref<std::uint64_t> owner(entry.tag);
      std::uint64_t seen = owner.load(std::memory_order_relaxed);
      if (seen == tag) return &entry.count;
      if (seen == 0 && owner.compare_exchange_strong(seen, tag, std::memory_order_relaxed)) {
        return &entry.count;
      }
    }
    return nullptr;
  }

 private:
  struct Entry {
    std::uint64_t tag;
    std::uint64_t count;
  };

  // The complement keeps this hash apart from the one that picks the set.
  std::uint64_t home_of(std::int64_t key) const {
    return mix(~static_cast<std::uint64_t>(key)) & mask_;
  }

  std::uint64_t* dense_ = nullptr;
  Entry* hashed_ = nullptr;
  std::uint64_t mask_ = 0;
};

}  // namespace embcache::detail::cpu
