#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "kernels/cpu/misses_by_set.h"
#include "kernels/cpu/opaque.h"

namespace embcache::detail::cpu {

// The tags and stamps of a 32-way cache, and the steps that its policies share.
template <typename Tag>
class SetAssociative {
 public:
  SetAssociative(const CacheSetup& setup, Storage& storage)
      : sets_(storage.metadata<Set>(setup.options.sets)), by_set_(setup, storage) {}

  Tag& tag(std::size_t slot) const { return sets_[slot / kWays].tags[slot % kWays]; }
  // A set's are adjacent.
  std::uint32_t& stamp(std::size_t slot) const { return sets_[slot / kWays].stamps[slot % kWays]; }

  void find(std::span<const Request> requests, std::int32_t* found, bool will_stamp = false) const {
    find_slots(TagView<Tag>{sets_->tags.data(), sizeof(Set) / sizeof(Tag), will_stamp}, requests,
               found);
  }

  std::int64_t probe(const Prefetch prefetch, std::span<const Request> requests,
                     std::int32_t* found) {
    find(requests, found, /*will_stamp=*/true);
    std::int64_t first_hits = 0;
    // A stamp of no way takes the misses, which saves a mispredicted branch.
    std::uint32_t ignored = prefetch.stamp;
    for (const std::int32_t slot : std::span(found, requests.size())) {
      std::uint32_t* const own = opaque(&stamp(std::max(slot, 0)));
      first_hits += restamp(*opaque(slot < 0 ? &ignored : own), prefetch) ? 1 : 0;
    }
    return first_hits;
  }

  // As MissesBySet::for_each.
  template <typename LookAhead, typename FillSet>
  void for_each_set(const Misses& misses, const LookAhead& look_ahead, const FillSet& fill_set) {
    const auto prefetch_set = [&](const Request& request) {
      prefetch_bytes(sets_ + request.set, sizeof(Set));
      look_ahead(request);
    };
    by_set_.for_each(misses, prefetch_set, fill_set);
  }

  // Gives `slot` to the one key that `requests` ask for.
  void insert(const Prefetch& prefetch, std::int64_t slot, std::span<const Request> requests,
              FillLog& log) {
    log.inserted(requests[0].key, slot, key_of(tag(slot)));
    tag(slot) = tag_of<Tag>(requests[0].key);
    stamp(slot) = prefetch.stamp;
    for (const Request& request : requests) {
      prefetch.slots[request.position] = static_cast<std::int32_t>(slot);
    }
  }

 private:
  // Side by side, so that a hit takes one walk of the page tables.
  struct alignas(kLineBytes) Set {
    std::array<Tag, kWays> tags;
    std::array<std::uint32_t, kWays> stamps;
  };

  Set* const sets_;
  MissesBySet by_set_;
};

}  // namespace embcache::detail::cpu
