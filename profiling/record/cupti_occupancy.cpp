#include "profiling/record/cupti_occupancy.h"

#include <cuda_occupancy.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace embcache::profiling {

Fields occupancy_args(const LaunchShape& launch, const Fields& device) {
  const auto property = [&](const char* name) {
    const auto* value = find_field<std::int64_t>(device, name);
    return value != nullptr ? static_cast<int>(*value) : 0;
  };
  cudaOccDeviceProp gpu;
  gpu.computeMajor = property("computeMajor");
  gpu.computeMinor = property("computeMinor");
  gpu.maxThreadsPerBlock = property("maxThreadsPerBlock");
  gpu.maxThreadsPerMultiprocessor = property("maxThreadsPerMultiprocessor");
  gpu.regsPerBlock = property("regsPerBlock");
  gpu.regsPerMultiprocessor = property("regsPerMultiprocessor");
  gpu.warpSize = property("warpSize");
  gpu.sharedMemPerBlock = property("sharedMemPerBlock");
  gpu.sharedMemPerMultiprocessor = property("sharedMemPerMultiprocessor");
  gpu.numSms = property("numSms");
  gpu.sharedMemPerBlockOptin = property("sharedMemPerBlockOptin");
  gpu.reservedSharedMemPerBlock = property("reservedSharedMemPerBlock");
  if (gpu.numSms <= 0 || gpu.warpSize <= 0) return {};

  const double blocks_per_sm = static_cast<double>(launch.blocks) / gpu.numSms;
  Fields args = {{"blocks per SM", blocks_per_sm},
                 {"warps per SM", blocks_per_sm * launch.block_threads / gpu.warpSize}};

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = INT_MAX;
  kernel.numRegs = launch.registers;
  kernel.sharedSizeBytes = launch.static_shared_bytes;
  // A kernel that ran with this much shared memory must have opted in to it.
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = launch.dynamic_shared_bytes;
  const cudaOccDeviceState state;
  cudaOccResult limit = {};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&limit, &gpu, &kernel, &state, launch.block_threads,
                                              launch.dynamic_shared_bytes) == CUDA_OCC_SUCCESS) {
    const double resident = std::min<double>(limit.activeBlocksPerMultiprocessor, blocks_per_sm);
    args.emplace_back("est. achieved occupancy %",
                      std::int64_t{std::lround(100 * resident * launch.block_threads /
                                               gpu.maxThreadsPerMultiprocessor)});
  }
  return args;
}

}  // namespace embcache::profiling
