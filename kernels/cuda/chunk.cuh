// Rows move in chunks of up to 16 bytes a thread, through the widest access that the address
// allows.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/warp.cuh"
#include "kernels/views.h"

namespace embcache::detail::cuda {

struct Chunk {
  unsigned words[4];
};

// kWhole promises 16 bytes at a 16-byte boundary. Its path has no branch, so a thread's loads issue
// back to back.
enum class Access { kWhole, kAny };

// A launch bound that allows 128 registers. Without one, ptxas spills a few words of the larger
// kernels to reach the next step of occupancy.
inline constexpr int kBlocksWithoutSpills = 4;

// The bytes of a row's chunk that starts at `at`; zero or less past the row's end.
__device__ __forceinline__ int chunk_bytes(int row_bytes, int at) {
  return row_bytes - at < kChunkBytes ? row_bytes - at : kChunkBytes;
}

__device__ __forceinline__ bool allows(const std::byte* address, int bytes, unsigned width) {
  return (reinterpret_cast<std::uintptr_t>(address) | static_cast<unsigned>(bytes)) % width == 0;
}

// kReadOnly promises that nothing in the launch writes the source, and reads it through the
// non-coherent cache.
enum class Source { kReadOnly, kWritten };

template <Source kSource, typename T>
__device__ __forceinline__ T read(const T* address) {
  return kSource == Source::kReadOnly ? __ldg(address) : *in_global_memory(address);
}

// `bytes` is even and 2 to 16; the rest of the chunk is zero.
template <Access kAccess, Source kSource = Source::kReadOnly>
__device__ __forceinline__ Chunk load_chunk(const std::byte* source, int bytes) {
  Chunk chunk = {};
  if (kAccess == Access::kWhole || allows(source, bytes, 16)) {
    const uint4 quad = read<kSource>(reinterpret_cast<const uint4*>(source));
    chunk = {{quad.x, quad.y, quad.z, quad.w}};
  } else if (allows(source, bytes, 8)) {
    const auto* pairs = reinterpret_cast<const uint2*>(source);
    const uint2 low = read<kSource>(pairs);
    const uint2 high = bytes > 8 ? read<kSource>(pairs + 1) : uint2{0, 0};
    chunk = {{low.x, low.y, high.x, high.y}};
  } else if (allows(source, bytes, 4)) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (4 * i < bytes)
        chunk.words[i] = read<kSource>(reinterpret_cast<const unsigned*>(source) + i);
    }
  } else {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (2 * i >= bytes) continue;
      const unsigned half = read<kSource>(reinterpret_cast<const std::uint16_t*>(source) + i);
      chunk.words[i / 2] |= half << (16 * (i % 2));
    }
  }
  return chunk;
}

template <Access kAccess>
__device__ __forceinline__ void store_chunk(std::byte* address, const Chunk& chunk, int bytes) {
  std::byte* destination = in_global_memory(address);
  const unsigned* words = chunk.words;
  if (kAccess == Access::kWhole || allows(destination, bytes, 16)) {
    store_global(destination, uint4{words[0], words[1], words[2], words[3]});
  } else if (allows(destination, bytes, 8)) {
    store_global(destination, uint2{words[0], words[1]});
    if (bytes > 8) store_global(destination + 8, uint2{words[2], words[3]});
  } else if (allows(destination, bytes, 4)) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (4 * i < bytes) reinterpret_cast<unsigned*>(destination)[i] = words[i];
    }
  } else {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const auto half = static_cast<std::uint16_t>(words[i / 2] >> (16 * (i % 2)));
      if (2 * i < bytes) reinterpret_cast<std::uint16_t*>(destination)[i] = half;
    }
  }
}

// Element `i` of a chunk of fp32, fp16 or bf16.
__device__ __forceinline__ float element_of(DType dtype, const Chunk& chunk, int i) {
  if (dtype == DType::kFp32) return __uint_as_float(chunk.words[i]);
  const auto bits = static_cast<std::uint16_t>(chunk.words[i / 2] >> (16 * (i % 2)));
  return dtype == DType::kFp16 ? __half2float(__ushort_as_half(bits))
                               : __uint_as_float(unsigned{bits} << 16);
}

// Rounds to nearest even. The element's bits must be zero before.
__device__ __forceinline__ void set_element(DType dtype, Chunk& chunk, int i, float value) {
  if (dtype == DType::kFp32) {
    chunk.words[i] = __float_as_uint(value);
    return;
  }
  const unsigned bits = dtype == DType::kFp16 ? __half_as_ushort(__float2half_rn(value))
                                              : __bfloat16_as_ushort(__float2bfloat16_rn(value));
  chunk.words[i / 2] |= bits << (16 * (i % 2));
}

// The fp32 sums of the elements of chunks of kType. They start at +0, so adding an all-zero chunk
// changes no bit, and an absent row needs no branch.
template <DType kType>
struct ChunkSums {
  static constexpr int kElements = kChunkBytes / element_bytes(kType);
  float values[kElements] = {};

  __device__ __forceinline__ void add(const Chunk& chunk) {
#pragma unroll
    for (int i = 0; i < kElements; ++i) values[i] += element_of(kType, chunk, i);
  }

  __device__ __forceinline__ Chunk rounded() const {
    Chunk chunk = {};
#pragma unroll
    for (int i = 0; i < kElements; ++i) set_element(kType, chunk, i, values[i]);
    return chunk;
  }
};

}  // namespace embcache::detail::cuda
