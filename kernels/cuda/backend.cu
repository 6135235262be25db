#include <algorithm>
#include <string>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/launch.cuh"

namespace embcache::detail {
namespace cuda {
namespace {

// Never launched. Loading it shows whether this build has code for a GPU.
__global__ void canary_kernel() {}

std::optional<std::string> why_unavailable(const Device& device) {
  int count = 0;  // Left unwritten when there is no driver.
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    int driver = 0;
    static_cast<void>(cudaDriverGetVersion(&driver));
    return driver == 0 ? "no NVIDIA driver was found" : cudaGetErrorString(status);
  }
  if (device.ordinal < 0 || device.ordinal >= count) {
    return "there is no GPU " + std::to_string(device.ordinal) + " among the " +
           std::to_string(count) + " visible";
  }
  try {
    const CurrentDevice current(device.ordinal);
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(canary_kernel)),
          "loading this build's kernels");
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return std::nullopt;
}

void synchronize(const Device& device, Stream stream) {
  const CurrentDevice current(device.ordinal);
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

// The pages stay on the host and are mapped into the GPU, so a kernel's access does not fault.
cudaError_t keep_on_host(void* memory, std::size_t bytes, int ordinal) {
#if CUDART_VERSION >= 13000
  const cudaMemLocation host = {cudaMemLocationTypeHost, 0};
  const cudaMemLocation gpu = {cudaMemLocationTypeDevice, ordinal};
#else
  const int host = cudaCpuDeviceId;
  const int gpu = ordinal;
#endif
  const cudaError_t status = cudaMemAdvise(memory, bytes, cudaMemAdviseSetPreferredLocation, host);
  return status != cudaSuccess ? status
                               : cudaMemAdvise(memory, bytes, cudaMemAdviseSetAccessedBy, gpu);
}

std::byte* allocate_managed(int ordinal, std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal),
        ("allocating " + std::to_string(bytes) + " bytes of managed memory").c_str());
  std::unique_ptr<void, Destroy<cudaFree>> owner(memory);
  check(keep_on_host(memory, bytes, ordinal), "cudaMemAdvise");
  return static_cast<std::byte*>(owner.release());
}

std::byte* allocate(const Device& device, Placement placement, std::size_t bytes) {
  const CurrentDevice current(device.ordinal);
  if (placement == Placement::kManaged) return allocate_managed(device.ordinal, bytes);
  const bool on_device = placement == Placement::kDevice;
  const std::string action = "allocating " + std::to_string(bytes) + " bytes of " +
                             (on_device ? "GPU memory" : "pinned host memory");
  void* memory = nullptr;
  // Under unified addressing, kernels use a mapped allocation's host address as it is.
  check(on_device ? cudaMalloc(&memory, bytes)
                  : cudaHostAlloc(&memory, bytes, cudaHostAllocMapped | cudaHostAllocPortable),
        action.c_str());
  return static_cast<std::byte*>(memory);
}

// A destructor runs when it must, perhaps while some thread captures a graph. A free would then be
// refused and spoil that capture, unless this thread's mode is relaxed.
void release(Placement placement, std::byte* memory, std::size_t /*bytes*/) noexcept {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  const bool is_relaxed = cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess;
  const cudaError_t status =
      placement == Placement::kHost ? cudaFreeHost(memory) : cudaFree(memory);
  if (is_relaxed) static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode));
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
}

void copy(const Device& device, void* destination, const void* source, std::size_t bytes,
          Stream stream) {
  const CurrentDevice current(device.ordinal);
  check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, stream), "cudaMemcpyAsync");
  ++other_stream_operations;
}

void fill(const Device& device, void* destination, std::byte value, std::size_t bytes,
          Stream stream) {
  const CurrentDevice current(device.ordinal);
  check(cudaMemsetAsync(destination, static_cast<int>(value), bytes, stream), "cudaMemsetAsync");
  ++other_stream_operations;
}

std::unique_ptr<CacheEngine> make_cache(const CacheSetup& setup, Storage& storage) {
  const CurrentDevice current(setup.device.ordinal);
  const std::int64_t most = setup.options.max_indices;
  const std::size_t cub_bytes =
      sorts(setup.options) ? std::max(sort_pairs_bytes(most, 64), encode_runs_bytes(most)) : 0;
  const CacheArrays arrays = lay_out_arrays(setup, storage, cub_bytes);
#define EMBCACHE_MAKE(enumerator, name, ...) \
  if (setup.options.policy == Policy::enumerator) return make_##name(setup, arrays);
  EMBCACHE_POLICIES(EMBCACHE_MAKE)
#undef EMBCACHE_MAKE
  refuse("unknown cache policy");
}

}  // namespace
}  // namespace cuda

const BackendOps* cuda_ops() {
  static constexpr BackendOps kOps = {
      .why_unavailable = cuda::why_unavailable,
      .synchronize = cuda::synchronize,
      .allocate = cuda::allocate,
      .release = cuda::release,
      .copy = cuda::copy,
      .fill = cuda::fill,
      .make_cache = cuda::make_cache,
      .lookup = cuda::lookup,
      .make_backward = cuda::make_backward,
      .make_side_stream = cuda::make_side_stream,
      .dense_work = cuda::dense_work,
      .make_select = cuda::make_select,
      .select_workspace_bytes = cuda::select_workspace_bytes,
  };
  return &kOps;
}

}  // namespace embcache::detail
