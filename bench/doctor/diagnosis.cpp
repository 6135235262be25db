#include "bench/doctor/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace embcache::bench::doctor {
namespace {

constexpr int kOldestArchitecture = 80;

int cuda_major(int version) { return version / 1000; }

std::string cuda_release(int version) {
  return fmt::format("CUDA {}.{}", cuda_major(version), version % 1000 / 10);
}

// What is lacking matters only on a machine that has a GPU.
Status status_of_lack(const HostSurvey& host) {
  return host.gpus_on_bus > 0 || host.has_driver_module ? Status::kProblem : Status::kNote;
}

Check check_build(const HostSurvey& host, const std::optional<CudaSurvey>& cuda) {
  const std::string found =
      fmt::format("{}, {}", host.build_type,
                  cuda ? fmt::format("with {} for architectures {}",
                                     cuda_release(cuda->runtime_version), cuda->architectures)
                       : "without CUDA");
  if (host.build_type != "Release" && host.build_type != "RelWithDebInfo") {
    return {"build", Status::kProblem, found,
            "Its times are not those of optimised code. Build with -DCMAKE_BUILD_TYPE=Release."};
  }
  if (cuda) return {"build", Status::kOk, found};
  return {"build", status_of_lack(host), found,
          "To use a GPU, put nvcc 12 or later on PATH, or set CUDA_HOME, and build again."};
}

Check check_driver(const HostSurvey& host, const std::optional<CudaSurvey>& cuda) {
  if (!cuda) {
    return {"driver", Status::kNote,
            host.has_driver_module ? "loaded, but this build cannot use it" : "none is loaded"};
  }
  const int needed = cuda_major(cuda->runtime_version);
  if (cuda->driver_version == 0 && host.has_driver_module) {
    return {"driver", Status::kProblem,
            "its kernel module is loaded, but libcuda.so.1 is not found",
            "Start a container with --gpus all. Elsewhere, install the driver's libraries."};
  }
  if (cuda->driver_version == 0) {
    return {"driver", status_of_lack(host), "no NVIDIA driver",
            fmt::format("To use a GPU, install a driver for CUDA {} or later.", needed)};
  }
  const std::string found = "supports " + cuda_release(cuda->driver_version);
  // Within a major version, a driver runs the code of a later toolkit.
  if (cuda_major(cuda->driver_version) >= needed) return {"driver", Status::kOk, found};
  return {"driver", Status::kProblem, found,
          fmt::format("Install a driver for CUDA {} or later{}.", needed,
                      cuda_major(cuda->driver_version) >= 12
                          ? ", or build again with " + cuda_release(cuda->driver_version)
                          : "")};
}

Check check_absent_gpu(const HostSurvey& host, const std::optional<CudaSurvey>& cuda) {
  const std::string on_bus =
      host.gpus_on_bus > 0 ? fmt::format("{} on the PCI bus, but none usable", host.gpus_on_bus)
                           : "none";
  // Otherwise the build's or the driver's check has the cause.
  if (!cuda || cuda_major(cuda->driver_version) < cuda_major(cuda->runtime_version)) {
    return {"gpu", Status::kNote, on_bus};
  }
  return {"gpu", status_of_lack(host), fmt::format("{}: {}", on_bus, cuda->why_no_gpus),
          host.visible_devices
              ? fmt::format("CUDA_VISIBLE_DEVICES is {}. Unset it, or name a GPU that is there.",
                            in_quotes(*host.visible_devices))
              : "See whether nvidia-smi lists a GPU, and whether you may open /dev/nvidia0."};
}

Check check_gpu(const SurveyedGpu& gpu, std::size_t ordinal) {
  Check check{"gpu", Status::kOk,
              fmt::format("device {} is {}, sm_{}, with {}", ordinal, gpu.name, gpu.architecture,
                          byte_size(gpu.bytes))};
  if (!gpu.why_unusable) return check;
  check.status = Status::kProblem;
  check.found += ": " + *gpu.why_unusable;
  const auto mentions = [&](const char* words) {
    return gpu.why_unusable->find(words) != std::string::npos;
  };
  if (gpu.architecture > 0 && gpu.architecture < kOldestArchitecture) {
    check.fix = fmt::format("The kernels need sm_{} or later.", kOldestArchitecture);
  } else if (mentions("kernel image") || mentions("PTX") || mentions("device function")) {
    check.fix = fmt::format("Build again with -DCMAKE_CUDA_ARCHITECTURES={}.", gpu.architecture);
  } else {
    check.fix = "See in nvidia-smi whether another process holds the GPU or its memory.";
  }
  return check;
}

Check check_cupti(const std::optional<CudaSurvey>& cuda) {
  if (!cuda) return {"cupti", Status::kNote, "not in this build; CPU traces do not need it"};
  const bool has_gpu =
      std::ranges::any_of(cuda->gpus, [](const SurveyedGpu& gpu) { return !gpu.why_unusable; });
  if (!cuda->has_cupti) {
    return {"cupti", has_gpu ? Status::kProblem : Status::kNote,
            "not in this build, so traces lack the GPU's kernels",
            "Install the CUDA toolkit's CUPTI, and build again with -DEMBCACHE_CUPTI=ON."};
  }
  if (!has_gpu) return {"cupti", Status::kNote, "loaded, with no GPU to try it on"};
  if (!cuda->why_no_tracing) return {"cupti", Status::kOk, "starts and stops tracing"};
  return {"cupti", Status::kProblem, *cuda->why_no_tracing,
          "Run outside Nsight and other profilers. If it lacks privileges, run as root, or load "
          "the driver with NVreg_RestrictProfilingToAdminUsers=0."};
}

Check check_vectors(const HostSurvey& host) {
  if (host.vectors != "portable code") return {"vectors", Status::kOk, host.vectors};
  return {"vectors", Status::kNote, "portable code, for want of AVX2, AVX-512 or NEON",
          "In a virtual machine, pass the host's CPU model through."};
}

Check check_huge_pages(const HostSurvey& host) {
  if (host.huge_pages.empty()) return {"huge_pages", Status::kNote, "this system shows none"};
  if (host.huge_pages != "never") return {"huge_pages", Status::kOk, host.huge_pages};
  return {"huge_pages", Status::kProblem, "never, which slows the CPU back end on large tables",
          "echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled"};
}

}  // namespace

Diagnosis diagnose(const HostSurvey& host, const std::optional<CudaSurvey>& cuda) {
  std::vector<Check> checks = {check_build(host, cuda), check_driver(host, cuda)};
  const std::vector<SurveyedGpu> gpus = cuda ? cuda->gpus : std::vector<SurveyedGpu>();
  if (gpus.empty()) checks.push_back(check_absent_gpu(host, cuda));
  for (std::size_t i = 0; i < gpus.size(); ++i) checks.push_back(check_gpu(gpus[i], i));
  checks.push_back(check_cupti(cuda));
  checks.push_back(
      {"cpu", Status::kOk,
       fmt::format("{}, {} thread{}", host.cpu, host.threads, host.threads == 1 ? "" : "s")});
  checks.push_back(check_vectors(host));
  checks.push_back({"memory", Status::kOk, byte_size(host.available_bytes) + " available"});
  checks.push_back(check_huge_pages(host));
  return {.checks = checks, .runs_on_gpu = !gpus.empty() && !gpus[0].why_unusable};
}

}  // namespace embcache::bench::doctor
