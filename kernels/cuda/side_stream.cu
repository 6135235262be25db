#include <exception>
#include <memory>

#include "embcache/detail/cuda_handles.h"
#include "kernels/cuda/backend.h"

namespace embcache::detail::cuda {
namespace {

class SecondStream final : public SideEngine {
 public:
  explicit SecondStream(int ordinal) : ordinal_(ordinal) {
    const CurrentDevice current(ordinal_);
    int least = 0;
    int greatest = 0;
    check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
    // At equal priority, each of a prefetch's short kernels would queue behind a whole dense one.
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest),
          "cudaStreamCreateWithPriority");
    stream_.reset(stream);
    for (EventHandle* handle : {&forked_, &joined_}) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
      handle->reset(event);
    }
  }

  void fork(const StreamTask& task, Stream from) override {
    order(from, forked_.get(), stream_.get());
    task_ = task;
  }

  // The task is enqueued only now. A prefetch is many launches, and the GPU can start on the main
  // stream's few while the host is still making them.
  void join(Stream into) override {
    std::exception_ptr failure;
    try {
      task_.run(task_.body, stream_.get());
    } catch (...) {
      failure = std::current_exception();
    }
    order(stream_.get(), joined_.get(), into);
    if (failure) std::rethrow_exception(failure);
  }

 private:
  void order(Stream first, cudaEvent_t event, Stream second) const {
    const CurrentDevice current(ordinal_);
    check(cudaEventRecord(event, first), "cudaEventRecord");
    check(cudaStreamWaitEvent(second, event, 0), "cudaStreamWaitEvent");
  }

  int ordinal_;
  StreamHandle stream_;
  EventHandle forked_;
  EventHandle joined_;
  StreamTask task_{};
};

}  // namespace

std::unique_ptr<SideEngine> make_side_stream(const Device& device) {
  return std::make_unique<SecondStream>(device.ordinal);
}

}  // namespace embcache::detail::cuda
