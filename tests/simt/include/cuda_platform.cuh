// The host's twin of kernels/cuda/nvcc/cuda_platform.cuh, with the intrinsics that nvcc has built
// in. It is compiled into the kernels, so the sanitizers see its memory accesses as theirs.
#pragma once

#include <cuda_runtime_api.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "embcache/detail/float16.h"
#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"
#include "tests/simt/traffic.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) ulonglong2 {
  unsigned long long x, y;
};

struct __half {
  std::uint16_t bits;
};
struct __nv_bfloat16 {
  std::uint16_t bits;
};
inline __half __ushort_as_half(std::uint16_t bits) { return {bits}; }
inline std::uint16_t __half_as_ushort(__half value) { return value.bits; }
inline std::uint16_t __bfloat16_as_ushort(__nv_bfloat16 value) { return value.bits; }
inline float __half2float(__half value) { return embcache::detail::fp16_to_float(value.bits); }
inline __half __float2half_rn(float value) { return {embcache::detail::float_to_fp16(value)}; }
inline __nv_bfloat16 __float2bfloat16_rn(float value) {
  return {embcache::detail::float_to_bf16(value)};
}
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __fmaf_rn(float x, float y, float z) { return std::fma(x, y, z); }
inline float __fdividef(float x, float y) { return x / y; }
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}
inline int __ffs(int bits) { return __builtin_ffs(bits); }

// Inlined, a vector's load would be split, and counted as several. Not static, the linker could
// pick a test's copy, which counts nothing.
template <typename T>
[[gnu::noinline]] static T __ldg(const T* address) {
  return *address;
}

inline void __syncthreads() { simt::sync_block(); }
inline void __syncwarp(unsigned mask = ~0U) { simt::exchange(simt::WarpOp::kSync, mask, 0); }

template <std::integral T>
T __shfl_sync(unsigned mask, T value, int from, int width = 32) {
  const int source = static_cast<int>(threadIdx.x % 32) / width * width + (from & (width - 1));
  return static_cast<T>(simt::exchange(simt::WarpOp::kShuffle, mask, value, source));
}
template <std::integral T>
T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ bits);
}
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  return simt::exchange(simt::WarpOp::kBallot, mask, vote ? 1U << threadIdx.x % 32 : 0);
}
inline unsigned __reduce_or_sync(unsigned mask, unsigned value) {
  return simt::exchange(simt::WarpOp::kOr, mask, value);
}
inline unsigned __reduce_add_sync(unsigned mask, unsigned value) {
  return simt::exchange(simt::WarpOp::kAdd, mask, value);
}
template <std::integral T>
unsigned __match_any_sync(unsigned mask, T value) {
  return simt::exchange(simt::WarpOp::kMatch, mask, value);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace simt {
// Lets other threads in first, to vary who wins.
inline void begin_atomic(const void* word) {
  yield();
  note_atomic(word);
}
}  // namespace simt

// Relaxed, as CUDA's are.
template <typename T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  simt::begin_atomic(address);
  return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}
template <typename T>
T atomicOr(T* address, std::type_identity_t<T> value) {
  simt::begin_atomic(address);
  return __atomic_fetch_or(address, value, __ATOMIC_RELAXED);
}
template <typename T>
T atomicExch(T* address, std::type_identity_t<T> value) {
  simt::begin_atomic(address);
  return __atomic_exchange_n(address, value, __ATOMIC_RELAXED);
}
template <typename T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  simt::begin_atomic(address);
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
template <typename T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  simt::begin_atomic(address);
  const T old = __atomic_load_n(address, __ATOMIC_RELAXED);
  __atomic_store_n(address, old < value ? value : old, __ATOMIC_RELAXED);
  return old;
}

namespace embcache::detail::cuda {

template <typename T>
T& block_shared() {
  static const char identity = 0;
  return *static_cast<T*>(simt::block_memory(&identity, sizeof(T)));
}

template <typename T>
T* in_global_memory(T* pointer) {
  return pointer;
}

// As __ldg, it stays one access.
template <typename T>
[[gnu::noinline]] static void store_global(void* address, T value) {
  *static_cast<T*>(address) = value;
}

template <typename T>
T load_relaxed(const T* word) {
  simt::yield();
  return __atomic_load_n(word, __ATOMIC_RELAXED);
}

template <typename T>
void store_relaxed(T* word, T value) {
  simt::yield();
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
}

inline void sync_block_across_branches() { simt::sync_block(); }

template <typename T>
void check_kernel_argument([[maybe_unused]] T argument) {
  static_assert(std::is_trivially_copyable_v<T>);
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&argument);
  simt::refuse_host_pointers(&argument, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
#endif
}

template <typename... Parameters>
cudaError_t launch_kernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
                          Parameters... arguments) {
  (check_kernel_argument(arguments), ...);
  return simt::launch(grid, block, stream, [=] { kernel(arguments...); });
}

}  // namespace embcache::detail::cuda
