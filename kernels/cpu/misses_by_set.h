#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "kernels/cpu/directory.h"
#include "kernels/cpu/opaque.h"

namespace embcache::detail::cpu {

// Takes a worker's misses a set at a time.
class MissesBySet {
 public:
  MissesBySet(const CacheSetup& setup, Storage& storage)
      : cursors_(storage.metadata<std::uint32_t>(setup.options.sets)) {}

  // Calls fill_set(first slot, requests by rising key) for each set that has a miss, and
  // look_ahead(request) well before a request's turn.
  template <typename LookAhead, typename FillSet>
  void for_each(const Misses& misses, const LookAhead& look_ahead, const FillSet& fill_set) {
    constexpr std::size_t kAhead = 12;
    const std::size_t shared = group_by_set(misses);
    const std::span<Request> all(misses.spare, misses.requests.size());
    std::size_t looked = 0;
    const auto look_past = [&](std::size_t end) {
      for (; looked < std::min(end + kAhead, all.size()); ++looked) look_ahead(all[looked]);
    };
    for (std::size_t begin = 0, end = 0; begin < shared; begin = end) {
      const std::uint32_t set = all[begin].set;
      end = std::exchange(cursors_[set], 0) - kPlaced;
      look_past(end);
      const std::span<Request> requests = all.subspan(begin, end - begin);
      sort_by_key(requests);
      fill_set(std::int64_t{set} * kWays, requests);
    }
    look_past(shared);
    for (std::size_t i = shared; i < all.size(); ++i) {
      if (i + kAhead < all.size()) look_ahead(all[i + kAhead]);
      fill_set(std::int64_t{all[i].set} * kWays, all.subspan(i, 1));
    }
  }

 private:
  static constexpr std::uint32_t kPlaced = 1U << 31;

  static std::uint32_t mask_if(bool condition) { return opaque(condition ? ~0U : 0U); }

  // Of two or more. A pair, which is the usual case, takes no branch.
  static void sort_by_key(std::span<Request> requests) {
    if (requests.size() > 2) {
      std::ranges::sort(requests, {}, &Request::key);
      return;
    }
    const std::size_t first = requests[1].key < requests[0].key ? 1 : 0;
    const Request low = requests[first];
    const Request high = requests[1 - first];
    requests[0] = low;
    requests[1] = high;
  }

  // A counting sort into `spare` that visits only the sets with misses. A cursor is zero between
  // batches, then its set's count, then kPlaced + the next free place of the set.
  //
  // Most sets have one miss. Those go last, where their loops all take one turn and so are
  // predicted. Returns where they start.
  std::size_t group_by_set(const Misses& misses) {
    std::uint32_t* const cursors = cursors_;
    Request* const spare = misses.spare;
    for (const Request& request : misses.requests) ++cursors[request.set];
    std::uint32_t next_set_start = 0;
    auto first_alone = static_cast<std::uint32_t>(misses.requests.size());
    for (const Request request : misses.requests) {
      const std::uint32_t cursor = cursors[request.set];
      const std::uint32_t is_alone = mask_if(cursor == 1);
      const std::uint32_t is_placed = mask_if(cursor >= kPlaced);
      const std::uint32_t is_new = ~(is_alone | is_placed);
      first_alone += is_alone;
      const std::uint32_t place =
          (first_alone & is_alone) | (next_set_start & is_new) | ((cursor - kPlaced) & is_placed);
      next_set_start += cursor & is_new;
      spare[place] = request;
      cursors[request.set] = (kPlaced + place + 1) & ~is_alone;
    }
    return first_alone;
  }

  std::uint32_t* const cursors_;
};

// Splits off the leading requests that share a key.
inline std::span<const Request> take_key(std::span<const Request>& sorted) {
  std::size_t length = 1;
  while (length < sorted.size() && sorted[length].key == sorted[0].key) ++length;
  const std::span<const Request> run = sorted.first(length);
  sorted = sorted.subspan(length);
  return run;
}

}  // namespace embcache::detail::cpu
