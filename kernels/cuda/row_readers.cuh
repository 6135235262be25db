// How a lane of the pooled lookup reads its columns of a row. A Reader has:
//   kColumns                          how many the lane takes
//   kBlocks                           the kernel's launch bound
//   Raw                               their bytes; all zeros widen to zeros
//   locate(view, table, position)     a handle on an index's row; null for a pruned index
//   load(view, table, handle, column)
//   widen(view, raw, column, values)
#pragma once

#include "kernels/cuda/quad.cuh"

namespace embcache::detail::cuda {

template <DType kType, Access kAccess>
struct FloatReader {
  static constexpr int kColumns = kChunkBytes / element_bytes(kType);
  static constexpr int kBlocks =
      kAccess == Access::kWhole ? kBlocksPerMultiprocessor : kBlocksWithoutSpills;
  using Raw = Chunk;

  static __device__ __forceinline__ const std::byte* locate(const LookupView& view,
                                                            const TableView& table,
                                                            std::int64_t position) {
    return view.row_at(table, position);
  }

  static __device__ __forceinline__ Raw load(const LookupView& /*view*/, const TableView& table,
                                             const std::byte* row, int column) {
    const int at = column * element_bytes(kType);
    return load_chunk<kAccess>(row + at, chunk_bytes(table.row_bytes, at));
  }

  static __device__ __forceinline__ void widen(const LookupView& /*view*/, const Raw& raw,
                                               int /*column*/, float (&values)[kColumns]) {
#pragma unroll
    for (int i = 0; i < kColumns; ++i) values[i] = element_of(kType, raw, i);
  }
};

// For a cache whose type is not the weights'. A cached row's handle is its address plus one, which
// no row has.
struct MixedReader {
  static constexpr int kColumns = kQuadColumns;
  static constexpr int kBlocks = kBlocksWithoutSpills;
  struct Raw {
    Chunk chunk;
    bool is_cached;
  };

  static __device__ __forceinline__ const std::byte* locate(const LookupView& view,
                                                            const TableView& table,
                                                            std::int64_t position) {
    const std::int32_t slot = view.slot_at(table, position);
    if (slot != kNoSlot) return view.cached.row(slot) + 1;
    const std::int64_t index = view.batch.indices[position];
    return table.holds(index) ? table.row(index) : nullptr;
  }

  static __device__ __forceinline__ Raw load(const LookupView& view, const TableView& table,
                                             const std::byte* handle, int column) {
    if (reinterpret_cast<std::uintptr_t>(handle) % 2 == 0) {
      return {load_quad(view.tables.format.dtype, handle, table.dim, column), false};
    }
    // Slots are padded to whole quads. What lies past the row's end is never stored.
    return {load_floats<Access::kWhole>(view.cached.dtype, handle - 1, table.dim, column), true};
  }

  static __device__ __forceinline__ void widen(const LookupView& view, const Raw& raw, int column,
                                               float (&values)[kColumns]) {
    const Quad quad = raw.is_cached ? widen_floats(view.cached.dtype, raw.chunk)
                                    : widen_quad(view.tables.format, raw.chunk, column);
#pragma unroll
    for (int i = 0; i < kColumns; ++i) values[i] = quad.values[i];
  }
};

}  // namespace embcache::detail::cuda
