// Rows on their way between the weights and the cache.
//
// A fill sees the queued rows as one run of pieces, so that every thread has loads on the link
// whatever the rows' width and however the misses fell among the sets. The thread that overwrites a
// piece of a dirty slot first writes it back, so the link carries both directions at once.
#pragma once

#include "kernels/cuda/block_tally.cuh"
#include "kernels/cuda/cache_view.cuh"
#include "kernels/cuda/quad.cuh"
#include "kernels/cuda/resolve.cuh"

namespace embcache::detail::cuda {

template <typename Word>
__device__ __forceinline__ void copy_word(std::byte* destination, const std::byte* source) {
  store_global(destination, *reinterpret_cast<const Word*>(source));
}

// Warp-wide. Each lane stores the first `bytes` of a piece of 8 or 16. Where rows are not aligned,
// a lane's own stores would each leave gaps, and every sector would cross the link several times.
// So the lanes share the pieces out, and each instruction writes consecutive bytes.
__device__ __forceinline__ void store_without_gaps(std::byte* address, const Chunk& chunk,
                                                   int bytes, int piece_bytes) {
  struct alignas(16) Piece {
    Chunk chunk;
    std::byte* address;
    int bytes;
  };
  struct Pieces {
    Piece of_lane[kBlockWarps][kWarpThreads];
  };
  const auto low_address = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address));
  const unsigned edges = __reduce_or_sync(kAllLanes, bytes > 0 ? low_address | bytes : 0);
  if (edges == 0) return;
  const int width = 1 << (__ffs(static_cast<int>(edges | piece_bytes)) - 1);
  Piece* pieces = block_shared<Pieces>().of_lane[warp_in_block()];
  pieces[lane_id()] = {chunk, address, bytes};
  __syncwarp();
  for (int at = lane_id() * width; at < kWarpThreads * piece_bytes; at += kWarpThreads * width) {
    const Piece& piece = pieces[piece_bytes == kChunkBytes ? at / kChunkBytes : at / 8];
    const int offset = at & (piece_bytes - 1);
    if (offset >= piece.bytes) continue;
    const std::byte* source = reinterpret_cast<const std::byte*>(&piece.chunk) + offset;
    std::byte* destination = piece.address + offset;
    if (width == 16) copy_word<uint4>(destination, source);
    if (width == 8) copy_word<uint2>(destination, source);
    if (width == 4) copy_word<unsigned>(destination, source);
    if (width == 2) copy_word<std::uint16_t>(destination, source);
  }
  __syncwarp();
}

// A Mover's `move` is run by the first `threads` of a grid. kBlocks is the kernel's launch bound.
template <Access kAccess, bool kWritesBack>
struct RowCopier {
  static constexpr int kBlocks =
      kWritesBack && kAccess == Access::kAny ? kBlocksWithoutSpills : kBlocksPerMultiprocessor;

  static __device__ __forceinline__ void move(const CacheView& cache,
                                              const Divisor& chunks_per_slot,
                                              std::int64_t threads) {
    const std::int64_t total =
        std::int64_t{*cache.fill_count} * (cache.cached.slot_bytes / kChunkBytes);
    for (std::int64_t first = thread_id(); first - lane_id() < total;
         first += kLoadsInFlight * threads) {
      // All the fills are read first, or ptxas waits for a row between two loads.
      Fill fills[kLoadsInFlight] = {};
      int ats[kLoadsInFlight] = {};
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const std::int64_t item = first + i * threads;
        const Divisor::Result place = chunks_per_slot.divide(item);
        ats[i] = static_cast<int>(place.remainder) * kChunkBytes;
        if (item < total) fills[i] = cache.fills[place.quotient];
      }
      Chunk chunks[kLoadsInFlight] = {};
      std::byte* destinations[kLoadsInFlight] = {};
      std::byte* evicted[kLoadsInFlight] = {};
      int evicted_bytes[kLoadsInFlight] = {};
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const Fill& fill = fills[i];
        const int at = ats[i];
        if constexpr (kWritesBack) {
          evicted_bytes[i] = chunk_bytes(fill.evicted_dim * element_bytes(cache.cached.dtype), at);
          if (evicted_bytes[i] > 0) evicted[i] = fill.evicted + at;
        }
        if (at < fill.bytes || evicted[i] != nullptr)
          destinations[i] = cache.cached.row(fill.slot) + at;
      }
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (ats[i] >= fills[i].bytes) continue;
        chunks[i] =
            load_chunk<kAccess>(fills[i].source + ats[i], chunk_bytes(fills[i].bytes, ats[i]));
      }
      Chunk olds[kLoadsInFlight] = {};
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (evicted[i] == nullptr) continue;
        olds[i] = load_chunk<Access::kWhole, Source::kWritten>(destinations[i], kChunkBytes);
      }
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if constexpr (kWritesBack && kAccess == Access::kAny) {
          store_without_gaps(evicted[i], olds[i], evicted_bytes[i], kChunkBytes);
        } else if (evicted[i] != nullptr) {
          store_chunk<Access::kWhole>(evicted[i], olds[i], kChunkBytes);
        }
      }
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (destinations[i] == nullptr) continue;
        store_chunk<Access::kWhole>(destinations[i], chunks[i], kChunkBytes);
      }
    }
  }
};

// Warp-wide. A lane whose column is past `dim` has nothing to write.
__device__ __forceinline__ void write_back_quad(const CacheView& cache, std::int64_t slot,
                                                std::byte* row, int dim, int column) {
  const DType dtype = cache.tables.format.dtype;
  Chunk chunk = {};
  if (column < dim) {
    Quad quad = widen_floats(cache.cached.dtype,
                             load_floats<Access::kWhole, Source::kWritten>(
                                 cache.cached.dtype, cache.cached.row(slot), dim, column));
    if (cache.cached.writes_back_stochastically) {
      round_quad(dtype, Noise(kWriteBackSeed, *cache.now, slot), column, quad);
    }
    chunk = narrow_floats(dtype, quad);
    row += std::int64_t{column} * element_bytes(dtype);
  }
  store_without_gaps(row, chunk, quad_bytes(dtype, dim, column),
                     kQuadColumns * element_bytes(dtype));
}

// For a cache whose type is not the weights'. Its pieces are quads.
struct RowConverter {
  static constexpr int kBlocks = kBlocksWithoutSpills;

  static __device__ __forceinline__ void move(const CacheView& cache, const Divisor& quads_per_slot,
                                              std::int64_t threads) {
    const RowFormat& format = cache.tables.format;
    const std::int64_t total =
        *cache.fill_count * ceil_div(cache.tables.max_cached_dim, kQuadColumns);
    for (std::int64_t first = thread_id(); first - lane_id() < total;
         first += kLoadsInFlight * threads) {
      Fill fills[kLoadsInFlight] = {};
      int columns[kLoadsInFlight] = {};
      Chunk chunks[kLoadsInFlight] = {};
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const std::int64_t item = first + i * threads;
        const Divisor::Result place = quads_per_slot.divide(item);
        columns[i] = static_cast<int>(place.remainder) * kQuadColumns;
        if (item < total) fills[i] = cache.fills[place.quotient];
      }
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (columns[i] >= fills[i].dim) continue;
        chunks[i] = load_quad(format.dtype, fills[i].source, fills[i].dim, columns[i]);
      }
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const Fill& fill = fills[i];
        if (cache.cached.is_dirty != nullptr) {
          write_back_quad(cache, fill.slot, fill.evicted, fill.evicted_dim, columns[i]);
        }
        if (columns[i] >= fill.dim) continue;
        store_floats<Access::kWhole>(cache.cached.dtype, cache.cached.row(fill.slot), fill.dim,
                                     columns[i], widen_quad(format, chunks[i], columns[i]));
      }
    }
  }
};

// The last kernel of a prefetch. Its first `moving` threads move the queued rows. Any others have
// an index each, whose slot they resolve while the first wait for the link.
template <typename Mover>
__global__ void __launch_bounds__(kBlockThreads, Mover::kBlocks)
    finish_prefetch_kernel(const CacheView cache, const Divisor pieces_per_slot,
                           const std::int64_t moving, const BatchView batch,
                           const PendingSlots pending) {
  if (std::int64_t{blockIdx.x} * kBlockThreads < moving) {
    Mover::move(cache, pieces_per_slot, moving);
  } else {
    resolve_slots(cache, batch, pending, thread_id() - moving);
  }
}

// Warp-wide. Each lane with a `to` has its slot copied there, by all lanes.
__device__ __forceinline__ void copy_slots(const CachedRows& cached, std::int32_t from,
                                           std::int32_t to) {
  for (unsigned left = __ballot_sync(kAllLanes, to != kNoSlot); left != 0; left &= left - 1) {
    const int lane = __ffs(static_cast<int>(left)) - 1;
    const std::byte* source = cached.row(__shfl_sync(kAllLanes, from, lane));
    std::byte* destination = cached.row(__shfl_sync(kAllLanes, to, lane));
    for (int at = lane_id() * kChunkBytes; at < cached.slot_bytes;
         at += kWarpThreads * kChunkBytes) {
      store_chunk<Access::kWhole>(
          destination + at, load_chunk<Access::kWhole, Source::kWritten>(source + at, kChunkBytes),
          kChunkBytes);
    }
  }
}

// A thread per slot, of the cache's own or of the staged ones. Each warp then writes its dirty rows
// back, one after another.
static __global__ void __launch_bounds__(kBlockThreads, kBlocksWithoutSpills)
    flush_kernel(const CacheView cache, const std::int64_t begin, const std::int64_t end) {
  const BlockTally tally(cache.tally);
  const StagingView& staging = cache.staging;
  const std::int64_t slot = begin + thread_id();
  const bool are_staged = begin >= staging.first_slot;
  const bool is_dirty = slot < end && cache.cached.is_dirty[slot] != 0;
  std::int64_t own_key = 0;
  if (is_dirty) {
    own_key = are_staged ? staging.key_in(slot) : key_of(cache.tags[slot]);
    cache.cached.is_dirty[slot] = 0;
  }
  const int own_table = cache.tables.table_of(own_key);

  for (unsigned left = __ballot_sync(kAllLanes, is_dirty); left != 0; left &= left - 1) {
    const int lane = __ffs(static_cast<int>(left)) - 1;
    const TableView& table = cache.tables.tables[__shfl_sync(kAllLanes, own_table, lane)];
    std::byte* row = table.row(__shfl_sync(kAllLanes, own_key, lane) - table.first_key);
    for (int stripe = 0; stripe < table.dim; stripe += kWarpThreads * kQuadColumns) {
      write_back_quad(cache, slot - lane_id() + lane, row, table.dim,
                      stripe + lane_id() * kQuadColumns);
    }
  }
  // An update goes to the first segment that has the row, so its copies are in later ones.
  for (int segment = 1; are_staged && segment < staging.segments; ++segment) {
    const bool may_have_copy = is_dirty && slot - begin < std::int64_t{segment} * staging.rows;
    copy_slots(cache.cached, static_cast<std::int32_t>(slot),
               may_have_copy ? staging.slot_in(segment, own_key) : kNoSlot);
  }
  tally.count(kWrittenBack, is_dirty);
  tally.add_bytes(kHostBytesWritten, is_dirty ? cache.tables.tables[own_table].row_bytes : 0);
  tally.flush();
}

}  // namespace embcache::detail::cuda
