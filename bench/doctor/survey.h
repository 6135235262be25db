// What `embcache doctor` finds on a machine, before it is judged.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace embcache::bench::doctor {

struct SurveyedGpu {
  std::string name;
  int architecture = 0;  // 90 for sm_90.
  std::size_t bytes = 0;
  std::optional<std::string> why_unusable;
};

// Versions are as CUDA gives them: 12080 is 12.8.
struct CudaSurvey {
  int runtime_version = 0;
  int driver_version = 0;     // 0 without the driver's library.
  std::string architectures;  // That the kernels were compiled for.
  std::vector<SurveyedGpu> gpus;
  std::string why_no_gpus;
  bool has_cupti = false;
  std::optional<std::string> why_no_tracing;  // Tried only on a usable GPU.
};

struct HostSurvey {
  std::string build_type;
  std::string cpu;
  std::string vectors;
  int threads = 0;
  std::size_t available_bytes = 0;
  std::string huge_pages;  // always, madvise or never; empty where the kernel has none.
  int gpus_on_bus = 0;     // NVIDIA's, which PCI shows even without a driver.
  bool has_driver_module = false;
  std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES.
};

// Empty in a build without CUDA. It opens a context on each GPU.
std::optional<CudaSurvey> survey_cuda();

// Tests give another root.
HostSurvey survey_host(const std::filesystem::path& root = "/");

}  // namespace embcache::bench::doctor
