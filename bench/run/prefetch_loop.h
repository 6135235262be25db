// The order of a cache's announcements and prefetches. Batches count from the first of the warm-up.
#pragma once

#include <embcache/cache.h>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace embcache::bench {

// Each batch is announced once, announced_ahead() prefetches before its own.
class Announcements {
 public:
  Announcements(const CacheOptions& options, std::int64_t batches)
      : ahead_(announced_ahead(options)), batches_(batches) {}

  // Those that are due before the first prefetch.
  template <typename Announce>
  void at_start(const Announce& announce) const {
    for (std::int64_t batch = 0; batch < std::min(ahead_, batches_); ++batch) announce(batch);
  }

  // The one that goes with this batch's prefetch, just before it.
  std::optional<std::int64_t> with(std::int64_t batch) const {
    return ahead_ > 0 && batch + ahead_ < batches_ ? std::optional(batch + ahead_) : std::nullopt;
  }

  // Both of the above, for a caller that takes a batch at a time.
  template <typename Announce>
  void before(std::int64_t batch, const Announce& announce) const {
    if (batch == 0) at_start(announce);
    if (const std::optional<std::int64_t> later = with(batch)) announce(*later);
  }

 private:
  std::int64_t ahead_;
  std::int64_t batches_;
};

// Each function gets rising numbers from 0, so it can read a stream.
template <typename Announce, typename Prefetch>
void prefetch_each(const CacheOptions& options, std::int64_t batches, const Announce& announce,
                   const Prefetch& prefetch) {
  const Announcements announcements(options, batches);
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    announcements.before(batch, announce);
    prefetch(batch);
  }
}

}  // namespace embcache::bench
