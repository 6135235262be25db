#include "bench/measure/gpu.h"

#include <array>
#include <exception>
#include <type_traits>
#include <utility>

#include "bench/measure/stream_gate.h"
#include "embcache/detail/cuda_handles.h"
#include "embcache/detail/launch_count.h"

namespace embcache::bench {
namespace {

using detail::cuda::check;
using detail::cuda::Destroy;

class EventTimer final : public Timer {
 public:
  EventTimer(const Device& device, Stream stream)
      : device_(device), stream_(stream), gate_(stream, std::chrono::seconds(2)) {
    while (events_.size() < kMaxMarks) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreate(&event), "cudaEventCreate");
      events_.emplace_back(event);
    }
  }

  void mark() override {
    check(cudaEventRecord(events_.at(marks_++).get(), stream_), "cudaEventRecord");
  }

  void hold() override { gate_.close(); }
  void release() override { gate_.open(); }
  bool take_lost_hold() override { return gate_.take_failure(); }

  std::vector<double> take_intervals() override {
    const std::size_t marks = std::exchange(marks_, 0);
    synchronize(device_, stream_);
    std::vector<double> intervals;
    for (std::size_t i = 1; i < marks; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, events_[i - 1].get(), events_[i].get()),
            "cudaEventElapsedTime");
      intervals.push_back(1000.0 * milliseconds);
    }
    return intervals;
  }

 private:
  Device device_;
  Stream stream_;
  std::vector<detail::cuda::EventHandle> events_;
  std::size_t marks_ = 0;
  StreamGate gate_;
};

class CudaGraph final : public Graph {
 public:
  CudaGraph(const std::function<void()>& work, Stream stream) : stream_(stream) {
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
    std::exception_ptr failure;  // A stream that is left capturing would fail all later work.
    const std::int64_t launches_before = detail::kernel_launches;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    // Captured kernels count when they are replayed.
    kernels_ = detail::kernel_launches.exchange(launches_before) - launches_before;
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream, &graph);
    const std::unique_ptr<CUgraph_st, Destroy<cudaGraphDestroy>> owner(graph);
    if (failure) {
      static_cast<void>(cudaGetLastError());
      std::rethrow_exception(failure);
    }
    check(status, "cudaStreamEndCapture");
    // Without the flag, a side stream's kernels would lose their priority.
    cudaGraphExec_t executable = nullptr;
    check(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagUseNodePriority),
          "cudaGraphInstantiate");
    executable_.reset(executable);
  }

  void launch() const override {
    check(cudaGraphLaunch(executable_.get(), stream_), "cudaGraphLaunch");
    detail::kernel_launches += kernels_;
  }

 private:
  Stream stream_;
  std::int64_t kernels_ = 0;
  std::unique_ptr<std::remove_pointer_t<cudaGraphExec_t>, Destroy<cudaGraphExecDestroy>>
      executable_;
};

GpuInfo describe(int ordinal) {
  cudaDeviceProp gpu{};
  int runtime = 0;
  int driver = 0;
  check(cudaGetDeviceProperties(&gpu, ordinal), "cudaGetDeviceProperties");
  check(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  const auto number = [](auto value) { return static_cast<std::int64_t>(value); };
  return {.name = gpu.name,
          .l2_bytes = static_cast<std::size_t>(gpu.l2CacheSize),
          .properties = {{"id", number(ordinal)},
                         {"name", std::string(gpu.name)},
                         {"totalGlobalMem", number(gpu.totalGlobalMem)},
                         {"computeMajor", number(gpu.major)},
                         {"computeMinor", number(gpu.minor)},
                         {"maxThreadsPerBlock", number(gpu.maxThreadsPerBlock)},
                         {"maxThreadsPerMultiprocessor", number(gpu.maxThreadsPerMultiProcessor)},
                         {"regsPerBlock", number(gpu.regsPerBlock)},
                         {"warpSize", number(gpu.warpSize)},
                         {"sharedMemPerBlock", number(gpu.sharedMemPerBlock)},
                         {"numSms", number(gpu.multiProcessorCount)},
                         {"regsPerMultiprocessor", number(gpu.regsPerMultiprocessor)},
                         {"reservedSharedMemPerBlock", number(gpu.reservedSharedMemPerBlock)},
                         {"sharedMemPerBlockOptin", number(gpu.sharedMemPerBlockOptin)},
                         {"sharedMemPerMultiprocessor", number(gpu.sharedMemPerMultiprocessor)}},
          .versions = {{"cuda_runtime_version", number(runtime)},
                       {"cuda_driver_version", number(driver)}}};
}

std::string pci_bus_id(int ordinal) {
  std::array<char, 32> id = {};
  check(cudaDeviceGetPCIBusId(id.data(), id.size(), ordinal), "cudaDeviceGetPCIBusId");
  return id.data();
}

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int ordinal)
      : ordinal_(ordinal),
        info_(describe(ordinal)),
        nvml_(Nvml::installed_library(), pci_bus_id(ordinal)) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    stream_.reset(stream);
  }

  const GpuInfo& info() const override { return info_; }

  std::size_t free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return free;
  }

  const Nvml& nvml() const override { return nvml_; }

  Stream stream() const override { return stream_.get(); }

  std::unique_ptr<Timer> make_timer() const override {
    return std::make_unique<EventTimer>(Device{Backend::kCuda, ordinal_}, stream());
  }

  std::unique_ptr<Graph> capture(const std::function<void()>& work) const override {
    return std::make_unique<CudaGraph>(work, stream());
  }

 private:
  int ordinal_;
  GpuInfo info_;
  Nvml nvml_;
  detail::cuda::StreamHandle stream_;
};

}  // namespace

void make_gpu_current(int ordinal) {
  if (cudaSetDevice(ordinal) != cudaSuccess) static_cast<void>(cudaGetLastError());
}

std::unique_ptr<Gpu> open_gpu(int ordinal) { return std::make_unique<CudaGpu>(ordinal); }

}  // namespace embcache::bench
