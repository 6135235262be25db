#pragma once

#include <span>

#include "embcache/detail/parallel.h"
#include "kernels/cpu/directory.h"

namespace embcache::detail::cpu {

// Gives the keys that a fill bypassed their staged slots, as far as there is room.
class Stager {
 public:
  Stager(const CacheSetup& setup, Storage& storage);

  // Where the bypasses go of a worker that has `misses_before` other workers' misses before its
  // own.
  Bypass* room_after(std::int64_t misses_before) const { return noted_ + misses_before; }

  // On one thread: `collect` for each worker in turn, and then `list`, which returns their number.
  void collect(const Misses& misses);
  std::int64_t list(const Prefetch& prefetch);

  // Threads may each take a range of the list.
  void place(const Prefetch& prefetch, const Directory& directory, const Range& range,
             FillLog& log) const;

  // Sends the updated rows of a range of staged slots to the weights and to their other copies.
  void write_back(const Range& range, FillLog& log) const;

 private:
  StagingView staging_;
  CachedRows cached_;
  std::int64_t total_keys_;
  Bypass* noted_;
  Bypass* spare_;
  std::size_t collected_ = 0;
  const Bypass* listed_ = nullptr;
};

}  // namespace embcache::detail::cpu
