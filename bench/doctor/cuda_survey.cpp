#include <embcache/device.h>

#include <algorithm>
#include <stdexcept>

#include "bench/doctor/survey.h"
#include "embcache/detail/cuda_handles.h"
#include "profiling/record/device_tracer.h"

namespace embcache::bench::doctor {
namespace {

SurveyedGpu survey_gpu(int ordinal) {
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, ordinal);
      status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return {.name = "unknown GPU", .why_unusable = cudaGetErrorString(status)};
  }
  return {.name = properties.name,
          .architecture = 10 * properties.major + properties.minor,
          .bytes = properties.totalGlobalMem,
          .why_unusable = why_unavailable({Backend::kCuda, ordinal})};
}

std::optional<std::string> why_cupti_fails(int ordinal) {
  try {
    const detail::cuda::CurrentDevice current(ordinal);
    profiling::open_cupti();
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace

std::optional<CudaSurvey> survey_cuda() {
  // The header's version, since asking the runtime fails without a driver.
  CudaSurvey survey{.runtime_version = CUDART_VERSION};
#ifdef EMBCACHE_CUDA_ARCHITECTURES
  survey.architectures = EMBCACHE_CUDA_ARCHITECTURES;
  survey.has_cupti = EMBCACHE_HAS_CUPTI;
#endif
  static_cast<void>(cudaDriverGetVersion(&survey.driver_version));
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    survey.why_no_gpus = cudaGetErrorString(status);
    return survey;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) survey.gpus.push_back(survey_gpu(ordinal));
  const auto usable =
      std::ranges::find_if(survey.gpus, [](const SurveyedGpu& gpu) { return !gpu.why_unusable; });
  if (survey.has_cupti && usable != survey.gpus.end()) {
    survey.why_no_tracing = why_cupti_fails(static_cast<int>(usable - survey.gpus.begin()));
  }
  return survey;
}

}  // namespace embcache::bench::doctor
