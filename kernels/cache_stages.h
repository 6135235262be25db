// The parts of a prefetch, for timing one at a time. Each call follows Cache::prefetch's contract.
#pragma once

#include <embcache/cache.h>

#include <cstdint>
#include <span>

namespace embcache::detail {

// Each index's key, or -1. A prefetch does this inside its first step.
void map_keys(Cache& cache, const Batch& batch, std::span<std::int64_t> keys, Stream stream);

// Each index's slot as the cache stands, or -1, also where it is staged. Changes and counts
// nothing.
void probe(Cache& cache, const Batch& batch, std::span<std::int32_t> slots, Stream stream);

// Together these are Cache::prefetch. Only the sorted prefetch leaves slots to assign; the others
// find them during the fill.
void fill(Cache& cache, const Batch& batch, std::span<std::int32_t> slots, Stream stream);
void assign_slots(Cache& cache, const Batch& batch, std::span<std::int32_t> slots, Stream stream);

}  // namespace embcache::detail
