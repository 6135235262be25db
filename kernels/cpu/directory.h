#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "embcache/detail/policies.h"
#include "kernels/backend.h"
#include "kernels/cpu/fill_log.h"
#include "kernels/cpu/set_search.h"

namespace embcache::detail::cpu {

struct Prefetch {
  std::uint32_t stamp;
  int pipeline_depth;
  bool is_shared;  // Several threads are probing.
  std::int32_t* slots;

  bool locks(std::uint32_t way_stamp) const { return is_locked(way_stamp, stamp, pipeline_depth); }
};

// One worker's misses: all those of the sets that it owns, in batch order.
struct Misses {
  std::span<Request> requests;
  Request* spare;  // Room for as many again.
  // Under a policy that stages rows: room for one for each request, and how many the fill left.
  Bypass* bypasses;
  std::size_t bypass_count;
};

// A policy: which key sits in which slot. All probes of a batch end before its first fill.
class Directory {
 public:
  virtual ~Directory() = default;

  // Finds each request's slot or kNoSlot.
  virtual void find(std::span<const Request> requests, std::int32_t* found) const = 0;

  virtual std::int64_t key_in(std::int64_t slot) const = 0;

  // The same as `find`, and marks the hits as used. Returns how many resident
  // keys were hit for the first time in this batch.
  virtual std::int64_t probe(const Prefetch& prefetch, std::span<const Request> requests,
                             std::int32_t* found) = 0;

  // Whether a second probe of a resident key in one batch changes nothing, and so may be left out.
  virtual bool ignores_repeats() const { return false; }

  // Admits what the policy admits, and writes the slots of the requests that get one. True if it
  // evicted a row that this batch had hit, whose slots must then go through `recheck`.
  virtual bool fill(const Prefetch& prefetch, Misses& misses, FillLog& log) = 0;

  virtual void recheck(const Prefetch& /*prefetch*/, std::span<const Request> /*requests*/,
                       FillLog& /*log*/) const {}

  // On the caller's thread, after the workers. Throws what they could not.
  virtual void finish_batch() {}
};

// What a backward pass needs of a cache.
class DirectoryEngine : public CacheEngine {
 public:
  virtual const CacheSetup& setup() const = 0;
  virtual const Directory& directory() const = 0;
};

// True for exactly one of the calls that give a way this prefetch's stamp.
inline bool restamp(std::uint32_t& stamp, const Prefetch& prefetch) {
  const std::atomic_ref<std::uint32_t> shared(stamp);
  if (!prefetch.is_shared) {
    const bool is_first = stamp != prefetch.stamp;
    stamp = prefetch.stamp;
    return is_first;
  }
  // Reading first keeps a hot row's line shared between the cores.
  return shared.load(std::memory_order_relaxed) != prefetch.stamp &&
         shared.exchange(prefetch.stamp, std::memory_order_relaxed) != prefetch.stamp;
}

template <template <typename Tag> typename Policy>
std::unique_ptr<Directory> with_narrowest_tags(const CacheSetup& setup, Storage& storage) {
  if (keys_fit_32_bits(setup.tables)) {
    return std::make_unique<Policy<std::uint32_t>>(setup, storage);
  }
  return std::make_unique<Policy<std::uint64_t>>(setup, storage);
}

#define EMBCACHE_DECLARE_MAKER(enumerator, name, ...) \
  std::unique_ptr<Directory> make_##name(const CacheSetup& setup, Storage& storage);
EMBCACHE_POLICIES(EMBCACHE_DECLARE_MAKER)
#undef EMBCACHE_DECLARE_MAKER

}  // namespace embcache::detail::cpu
