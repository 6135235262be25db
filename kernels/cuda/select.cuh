// Group-index-select. Both directions see a group's destination as one run of chunks, cut into
// tiles of a block each. Threads stay busy and coalesced at any width, and each one's chunks lie a
// block apart, so a warp has several rows in flight. A gradient's long rows are left to
// long_rows.cuh.
#pragma once

#include "kernels/cuda/chunk.cuh"
#include "kernels/cuda/long_rows.cuh"
#include "kernels/cuda/primitives.h"

namespace embcache::detail::cuda {

inline constexpr int kTileChunks = kBlockThreads * kLoadsInFlight;

struct TiledGroup {
  SelectGroupView group;
  Divisor chunks_per_row;
  std::int64_t chunks;
  std::int64_t first_tile;
};

struct SelectView {
  const TiledGroup* groups;
  int count;
};

struct Piece {
  std::int64_t row;
  int at;
  int bytes;  // Zero past the end of the group.
};

__device__ __forceinline__ TiledGroup group_of_tile(const SelectView& view, unsigned tile) {
  return view
      .groups[range_holding(tile, view.count, [&](int g) { return view.groups[g].first_tile; })];
}

__device__ __forceinline__ Piece piece_of_thread(const TiledGroup& tiled, unsigned tile, int i) {
  const std::int64_t chunk =
      (tile - tiled.first_tile) * kTileChunks + std::int64_t{i} * kBlockThreads + threadIdx.x;
  const Divisor::Result place = tiled.chunks_per_row.divide(chunk);
  const int at = static_cast<int>(place.remainder) * kChunkBytes;
  return {static_cast<std::int64_t>(place.quotient), at,
          chunk < tiled.chunks ? chunk_bytes(tiled.group.row_bytes, at) : 0};
}

__device__ __forceinline__ std::byte* destination_of(const SelectGroupView& group,
                                                     const Piece& piece) {
  return group.destination + piece.row * group.destination_pitch + piece.at;
}

template <Access kAccess>
__device__ __forceinline__ Chunk load_source(const SelectGroupView& group, const Piece& piece,
                                             std::int64_t row) {
  if (row < 0 || row >= group.source_rows) return {};
  return load_chunk<kAccess>(group.source + row * group.source_pitch + piece.at, piece.bytes);
}

// Moves bytes, so one instance serves every element type.
template <Access kAccess>
__global__ void __launch_bounds__(kBlockThreads)
    select_forward_kernel(const SelectView view, const IndexView indices) {
  const TiledGroup tiled = group_of_tile(view, blockIdx.x);
  const SelectGroupView& group = tiled.group;
  Piece pieces[kLoadsInFlight];
  std::int64_t rows[kLoadsInFlight];
  Chunk chunks[kLoadsInFlight];
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    pieces[i] = piece_of_thread(tiled, blockIdx.x, i);
    rows[i] = pieces[i].bytes > 0 ? indices[group.first_destination_row + pieces[i].row] : -1;
  }
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    chunks[i] = load_source<kAccess>(group, pieces[i], rows[i]);
  }
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    if (pieces[i].bytes == 0) continue;
    store_chunk<kAccess>(destination_of(group, pieces[i]), chunks[i], pieces[i].bytes);
  }
}

// Pairs each source row with the destination row that it adds to, numbered through all groups. An
// index outside its destination gets `no_row`, which sorts last.
static __global__ void __launch_bounds__(kBlockThreads)
    select_pair_rows_kernel(const SelectView view, const IndexView indices, const Pairs pairs,
                            const std::int64_t no_row, const SliceList long_rows) {
  const std::int64_t position = thread_id();
  if (position == 0) long_rows.clear();
  if (position >= indices.size) return;
  const auto first_row_of = [&](int g) { return view.groups[g].group.first_source_row; };
  const SelectGroupView& group =
      view.groups[range_holding(position, view.count, first_row_of)].group;
  const std::int64_t row = indices[position];
  pairs.keys[position] =
      row >= 0 && row < group.destination_rows ? group.first_destination_row + row : no_row;
  pairs.values[position] = static_cast<std::int32_t>(position - group.first_source_row);
}

__device__ __forceinline__ const SelectGroupView& group_of_row(const SelectView& view,
                                                               std::int64_t row) {
  const auto first_row_of = [&](int g) { return view.groups[g].group.first_destination_row; };
  return view.groups[range_holding(row, view.count, first_row_of)].group;
}

// starts[r] is where destination row r's sources begin among the sorted pairs, for r in [0, rows].
static __global__ void __launch_bounds__(kBlockThreads)
    select_find_segments_kernel(const SelectView view, const std::uint64_t* sorted_rows,
                                const std::int64_t count, std::int32_t* starts,
                                const std::int64_t rows, const DType dtype,
                                const SliceList long_rows) {
  const std::int64_t row = thread_id();
  std::int64_t low = 0;
  for (std::int64_t high = count; low < high;) {
    const std::int64_t middle = (low + high) / 2;
    if (sorted_rows[middle] < static_cast<std::uint64_t>(row)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (row <= rows) starts[row] = static_cast<std::int32_t>(low);
  const auto has_at_least = [&](int terms) {
    return row < rows && low + terms <= count &&
           sorted_rows[low + terms - 1] == static_cast<std::uint64_t>(row);
  };
  const bool is_long = has_at_least(long_rows.fewest_terms);
  long_rows.add(row, is_long ? group_of_row(view, row).row_bytes / element_bytes(dtype) : 0,
                is_long && has_at_least(kHotTerms));
}

template <DType kType, Access kAccess>
__device__ __forceinline__ void sum_long_rows(const SelectView& view, const std::int32_t* starts,
                                              const std::int32_t* sources,
                                              const SliceList& long_rows, unsigned blocks) {
  constexpr int kBytes = element_bytes(kType);
  long_rows.for_each(blocks, [&](const Slice slice, auto quads) {
    const std::int64_t row = slice.row;
    const SelectGroupView& group = group_of_row(view, row);
    const TermRows matrix = {group.source, group.source_pitch, group.row_bytes / kBytes};
    sum_slice<decltype(quads)::value, kType, kAccess>(
        matrix, slice.first_column, sources + starts[row], starts[row + 1] - starts[row],
        [&](int column, float sum) {
          Chunk element = {};
          set_element(kType, element, 0, sum);
          const Piece piece = {row - group.first_destination_row, column * kBytes, kBytes};
          store_chunk<Access::kAny>(destination_of(group, piece), element, kBytes);
        });
  });
}

// Writes every destination element exactly once, so there is no zero fill and no atomic. The first
// `long_blocks` have the long rows, and the others a tile each.
template <DType kType, Access kAccess>
__global__ void __launch_bounds__(kBlockThreads, kBlocksWithoutSpills)
    select_backward_kernel(const SelectView view, const std::int32_t* starts,
                           const std::int32_t* sources, const SliceList long_rows,
                           const unsigned long_blocks) {
  if (blockIdx.x < long_blocks)
    return sum_long_rows<kType, kAccess>(view, starts, sources, long_rows, long_blocks);
  const unsigned tile = blockIdx.x - long_blocks;
  const TiledGroup tiled = group_of_tile(view, tile);
  const SelectGroupView& group = tiled.group;
  const auto source_at = [&](unsigned at, unsigned end) { return at < end ? sources[at] : -1; };

  // Most rows have one source, so the first of each of the thread's rows are loaded together.
  Piece pieces[kLoadsInFlight];
  unsigned begins[kLoadsInFlight] = {};
  unsigned ends[kLoadsInFlight] = {};
  Chunk firsts[kLoadsInFlight];
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    pieces[i] = piece_of_thread(tiled, tile, i);
    if (pieces[i].bytes == 0) continue;
    begins[i] = starts[group.first_destination_row + pieces[i].row];
    ends[i] = starts[group.first_destination_row + pieces[i].row + 1];
    if (ends[i] - begins[i] >= static_cast<unsigned>(long_rows.fewest_terms)) {
      pieces[i].bytes = 0;
      ends[i] = begins[i];
    }
  }
  std::int32_t rows[kLoadsInFlight];
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) rows[i] = source_at(begins[i], ends[i]);
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    firsts[i] = load_source<kAccess>(group, pieces[i], rows[i]);
  }

#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    if (pieces[i].bytes == 0) continue;
    ChunkSums<kType> sums;
    sums.add(firsts[i]);
    for (unsigned next = begins[i] + 1; next < ends[i]; next += kLoadsInFlight) {
      Chunk chunks[kLoadsInFlight];
#pragma unroll
      for (int j = 0; j < kLoadsInFlight; ++j) rows[j] = source_at(next + j, ends[i]);
#pragma unroll
      for (int j = 0; j < kLoadsInFlight; ++j) {
        chunks[j] = load_source<kAccess>(group, pieces[i], rows[j]);
      }
#pragma unroll
      for (const Chunk& chunk : chunks) sums.add(chunk);
    }
    store_chunk<kAccess>(destination_of(group, pieces[i]), sums.rounded(), pieces[i].bytes);
  }
}

}  // namespace embcache::detail::cuda
