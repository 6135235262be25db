// All that the kernels take from the toolchain beyond plain intrinsics. tests/simt has a header of
// the same name that runs them on the host.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

namespace embcache::detail::cuda {

// The block's one uninitialised T.
template <typename T>
__device__ __forceinline__ T& block_shared() {
  __shared__ T value;
  return value;
}

// The compiler cannot tell where a pointer that was read from memory points.
template <typename T>
__device__ __forceinline__ T* in_global_memory(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

template <typename T>
__device__ __forceinline__ void store_global(void* address, T value) {
  *in_global_memory(static_cast<T*>(address)) = value;
}

// For a word that other threads of the same launch write. Neither orders any other access.
template <typename T>
__device__ __forceinline__ T load_relaxed(const T* word) {
  return *static_cast<const volatile T*>(word);
}

template <typename T>
__device__ __forceinline__ void store_relaxed(T* word, T value) {
  *static_cast<volatile T*>(word) = value;
}

// __syncthreads, for warps that reach it at different places in the code.
__device__ __forceinline__ void sync_block_across_branches() {
  asm volatile("barrier.sync 1;" ::: "memory");
}

template <typename... Parameters>
cudaError_t launch_kernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
                          Parameters... arguments) {
  void* addresses[] = {&arguments...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, addresses, 0, stream);
}

}  // namespace embcache::detail::cuda
