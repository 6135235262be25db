#include <utility>

#include "kernels/cpu/directory.h"

namespace embcache::detail::cpu {
namespace {

template <typename Tag>
class Direct final : public Directory {
 public:
  Direct(const CacheSetup& setup, Storage& storage)
      : ways_(storage.metadata<Way>(setup.options.sets)),
        blocked_at_(storage.metadata<std::uint32_t>(
            setup.options.pipeline_depth > 0 ? setup.options.sets : 0)) {}

  void find(std::span<const Request> requests, std::int32_t* found) const override {
    for (const Request& request : requests) prefetch_line(&ways_[request.set]);
    for (const Request& request : requests) {
      const bool is_hit = ways_[request.set].tag == tag_of<Tag>(request.key);
      *found++ = is_hit ? static_cast<std::int32_t>(request.set) : kNoSlot;
    }
  }

  std::int64_t key_in(std::int64_t slot) const override { return key_of(ways_[slot].tag); }

  std::int64_t probe(const Prefetch& prefetch, std::span<const Request> requests,
                     std::int32_t* found) override {
    for (const Request& request : requests) prefetch_line(&ways_[request.set]);
    std::uint32_t ignored = prefetch.stamp;
    for (const Request& request : requests) {
      Way& way = ways_[request.set];
      const bool is_hit = way.tag == tag_of<Tag>(request.key);
      restamp(*(is_hit ? &way.stamp : &ignored), prefetch);
      *found++ = is_hit ? static_cast<std::int32_t>(request.set) : kNoSlot;
    }
    return 0;  // FBGEMM leaves this policy's unique counters at zero.
  }

  bool fill(const Prefetch& prefetch, Misses& misses, FillLog& log) override {
    constexpr std::size_t kAhead = 16;
    const std::span<const Request> requests = misses.requests;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (i + kAhead < requests.size()) prefetch_line(&ways_[requests[i + kAhead].set]);
      const Request& request = requests[i];
      Way& way = ways_[request.set];
      if (way.stamp != prefetch.stamp && prefetch.locks(way.stamp)) {
        log.blocked(std::exchange(blocked_at_[request.set], prefetch.stamp) != prefetch.stamp ? 1
                                                                                              : 0);
      } else if (way.stamp != prefetch.stamp) {
        log.inserted(request.key, request.set, key_of(way.tag));
        way = {tag_of<Tag>(request.key), prefetch.stamp};
      }
      if (way.tag == tag_of<Tag>(request.key)) {
        prefetch.slots[request.position] = static_cast<std::int32_t>(request.set);
      } else {
        log.unserved(request.key);
      }
    }
    return false;
  }

 private:
  struct Way {
    Tag tag;
    std::uint32_t stamp;
  };
  Way* ways_;
  std::uint32_t* blocked_at_;  // A stamp for each set, so that a batch counts it once.
};

}  // namespace

std::unique_ptr<Directory> make_direct(const CacheSetup& setup, Storage& storage) {
  return with_narrowest_tags<Direct>(setup, storage);
}

}  // namespace embcache::detail::cpu
