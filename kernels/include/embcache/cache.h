#pragma once

#include <embcache/counters.h>
#include <embcache/device.h>
#include <embcache/tables.h>
#include <embcache/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace embcache {

// docs/caches.md and docs/policies.md define each exactly. Slots and counters are the same on every
// back end.
enum class Policy { kDirect, kLru, kLfu, kAdaptive, kLookahead };

constexpr int ways_of(Policy policy) { return policy == Policy::kDirect ? 1 : 32; }

// Whether the rows that it does not keep get a slot in a staging area, for their batch alone.
constexpr bool stages_rows(Policy policy) {
  return policy == Policy::kAdaptive || policy == Policy::kLookahead;
}

inline constexpr int kMaxLookahead = 64;

// Whether an Optimizer may update cached rows, and how they round on their way back to narrower
// weights.
enum class WriteBack { kNever, kNearest, kStochastic };

// How a GPU finds and groups a batch's misses under kLru and kLfu. Slots, counters and outputs are
// the same either way. kSorted is the plain algorithm, kept as a baseline.
enum class PrefetchAlgorithm { kSortFree, kSorted };

struct CacheOptions {
  Policy policy = Policy::kLru;
  std::int64_t sets = 1;
  std::int64_t max_indices = 0;  // The longest `Batch::indices` that will be prefetched.
  bool counting = true;
  // A bound on the distinct rows requested between resets; 0 is no bound. On the CPU it lets LFU
  // keep counts for those rows alone, so that its memory does not follow the tables' height.
  std::int64_t max_distinct_rows = 0;
  // The type of the cached rows: the weights' by default, or else fp32, fp16 or bf16.
  std::optional<DType> dtype = {};
  WriteBack write_back = WriteBack::kNever;
  // How many prefetches may follow a batch's own while its slots are still in use.
  int pipeline_depth = 0;
  // For kLookahead: how many batches beyond the prefetched one it is told of.
  int lookahead = 8;
  // A cap on CacheMemory::staging_bytes. Without one, no row is fetched twice for a batch.
  std::optional<std::size_t> max_staging_bytes = {};
  // The other policies, and the CPU, have one algorithm each and ignore this.
  PrefetchAlgorithm prefetch_algorithm = PrefetchAlgorithm::kSortFree;
  // The most thread blocks that a GPU copies missed rows with. 0 is 4 for each multiprocessor, or
  // when pipelined only as many as fill the link: 16 for rows of one width and the cache's type.
  int copy_blocks = 0;
};

// How many batches ahead of its prefetch to announce each one: `lookahead`, or fewer where
// `max_staging_bytes` has no room for so many. 0 where announcing has no effect.
int announced_ahead(const CacheOptions& options);

// All in device memory.
struct CacheMemory {
  std::size_t row_bytes = 0;
  std::size_t metadata_bytes = 0;
  std::size_t scratch_bytes = 0;
  std::size_t staging_bytes = 0;  // Staged rows, their keys, and the lookahead's window.

  std::size_t total() const { return row_bytes + metadata_bytes + scratch_bytes + staging_bytes; }
  bool operator==(const CacheMemory&) const = default;
};

// FBGEMM's rule: enough sets for floor(total rows * load_factor) slots, and at least one.
std::int64_t sets_for_load_factor(const TablesOptions& tables, Policy policy, double load_factor);

// The most sets whose rows, metadata and staging fit in `bytes` on every back end, whatever
// `options.sets` is. Scratch comes on top.
std::int64_t sets_for_bytes(const TablesOptions& tables, const CacheOptions& options,
                            std::size_t bytes);

namespace detail {
struct CacheState;
}

// One cache in device memory for the rows of all the tables that are marked as cached. The others
// pass through it: their indices get no slot, and count as FBGEMM counts them: as requested, but
// not as lookups.
//
// Only the constructor and `counters` allocate or wait, so a CUDA graph can capture the rest. Calls
// on one cache must be ordered, except that a lookup may overlap the `pipeline_depth` prefetches
// that follow its batch's. docs/training.md gives the whole schedule.
class Cache {
 public:
  // Waits until the empty cache is ready.
  Cache(const Tables& tables, const CacheOptions& options);
  Cache(Cache&&) noexcept;
  Cache& operator=(Cache&&) noexcept;
  ~Cache();

  // What the constructor would allocate.
  static CacheMemory memory_needed(const Device& device, const TablesOptions& tables,
                                   const CacheOptions& options);
  CacheMemory memory() const;

  // Brings the batch's rows in, as far as the policy admits them, and gives each index its slot, or
  // -1 where the row stays in the weights. The slots outlast `pipeline_depth` more prefetches.
  void prefetch(const Batch& batch, std::span<std::int32_t> slots, Stream stream = nullptr);

  // Tells kLookahead of a batch to come; other policies ignore it. Announce every batch, in order,
  // so that batch i + announced_ahead(options) is the last to be announced before batch i is
  // prefetched. A missing or wrong announcement costs only hits.
  void announce(const Batch& batch, Stream stream = nullptr);

  // Looks a prefetched batch's -1 and staged slots up again. Training at a depth of 2 or more needs
  // this before each lookup: a later batch can bring in a row that an earlier one then updates in
  // the cache.
  void refresh_slots(const Batch& batch, std::span<std::int32_t> slots, Stream stream = nullptr);

  // Tables::lookup, reading each row from its slot where it has one. It gives the same bits unless
  // the cache's type cannot hold the rows exactly.
  void lookup(const Batch& batch, std::span<const std::int32_t> slots, ValueSpan output,
              Stream stream = nullptr) const;

  // Writes the updated rows back to the weights. They stay cached.
  void flush(Stream stream = nullptr);

  // Waits for the stream. All zero unless the cache is counting.
  Counters counters(Stream stream = nullptr) const;
  void reset_counters(Stream stream = nullptr);

  // Back to the state after construction. Updates that were not flushed are dropped.
  void reset(Stream stream = nullptr);

 private:
  friend struct detail::CacheState;
  std::unique_ptr<detail::CacheState> state_;
};

}  // namespace embcache
