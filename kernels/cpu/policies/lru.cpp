#include "kernels/cpu/set_associative.h"

namespace embcache::detail::cpu {
namespace {

template <typename Tag>
class Lru final : public Directory {
 public:
  Lru(const CacheSetup& setup, Storage& storage) : ways_(setup, storage) {}

  void find(std::span<const Request> requests, std::int32_t* found) const override {
    ways_.find(requests, found);
  }

  std::int64_t key_in(std::int64_t slot) const override { return key_of(ways_.tag(slot)); }

  std::int64_t probe(const Prefetch& prefetch, std::span<const Request> requests,
                     std::int32_t* found) override {
    return ways_.probe(prefetch, requests, found);
  }

  bool ignores_repeats() const override { return true; }

  bool fill(const Prefetch& prefetch, Misses& misses, FillLog& log) override {
    ways_.for_each_set(
        misses, [](const Request&) {},
        [&](std::int64_t first_slot, std::span<const Request> requests) {
          if (requests.size() > 1) return fill_set(prefetch, first_slot, requests, log);
          offer(prefetch, first_slot + first_victim(&ways_.stamp(first_slot)), requests, log);
          log.missed_keys(1);
        });
    return false;
  }

 private:
  void fill_set(const Prefetch& prefetch, std::int64_t first_slot,
                std::span<const Request> requests, FillLog& log) {
    const WayOrder victims = victim_order(&ways_.stamp(first_slot), requests.size());
    std::int64_t rank = 0;
    for (; !requests.empty(); ++rank) {
      offer(prefetch, rank < kWays ? first_slot + victims[rank] : kNoSlot, take_key(requests), log);
    }
    log.missed_keys(rank);
  }

  // Gives the slot to the one key that `requests` ask for, unless it is in use.
  [[gnu::always_inline]] void offer(const Prefetch& prefetch, std::int64_t slot,
                                    std::span<const Request> requests, FillLog& log) {
    // Locked ways are the newest, so no later victim is free where this one is locked.
    const bool has_victim = slot != kNoSlot && ways_.stamp(slot) != prefetch.stamp;
    if (has_victim && !prefetch.locks(ways_.stamp(slot)))
      return ways_.insert(prefetch, slot, requests, log);
    log.blocked(has_victim ? 1 : 0);
    for (const Request& request : requests) log.unserved(request.key);
  }

  SetAssociative<Tag> ways_;
};

}  // namespace

std::unique_ptr<Directory> make_lru(const CacheSetup& setup, Storage& storage) {
  return with_narrowest_tags<Lru>(setup, storage);
}

}  // namespace embcache::detail::cpu
