#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"
#include "tests/simt/traffic.h"

namespace {

using Clock = std::chrono::steady_clock;
// One recording of an event, and when its stream reached it.
using Mark = std::shared_ptr<std::optional<Clock::time_point>>;

struct Step {
  std::function<void()> work;
  Mark awaits;
};

}  // namespace

struct CUstream_st {
  std::deque<Step> steps;
};

struct CUevent_st {
  Mark mark;
  cudaStream_t captured_on = nullptr;
};

// The steps in the order of capture, which is one of the orders that their edges allow.
struct CUgraph_st {
  std::vector<std::function<void()>> steps;
  std::vector<cudaStream_t> kernel_streams;
};

namespace {

struct Capture {
  cudaStream_t origin;
  std::set<cudaStream_t> members;
  std::set<cudaStream_t> unjoined;
  CUgraph_st graph;
  bool is_spoiled = false;
};

// The default stream waits for no other, as beside non-blocking streams.
CUstream_st default_stream;
std::vector<cudaStream_t> streams = {&default_stream};
std::optional<Capture> capture;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
std::function<bool()> launch_fault;
std::function<void(cudaStream_t)> launch_observer;
std::function<std::chrono::nanoseconds()> event_clock;

CUstream_st& queue_of(cudaStream_t stream) { return stream != nullptr ? *stream : default_stream; }

bool is_capturing(cudaStream_t stream) { return capture && capture->members.contains(stream); }

bool are_all_idle() {
  return std::ranges::all_of(streams, [](cudaStream_t stream) { return stream->steps.empty(); });
}

cudaError_t spoil_capture() {
  capture->is_spoiled = true;
  return simt::fail(cudaErrorStreamCaptureUnsupported);
}

template <typename IsDone>
void run_until(const IsDone& is_done) {
  ++simt::activity().waits;
  if (is_done()) return;
  simt::set_device_memory_open(true);
  while (!is_done()) {
    std::vector<cudaStream_t> runnable;
    std::ranges::copy_if(streams, std::back_inserter(runnable), [](cudaStream_t stream) {
      if (stream->steps.empty()) return false;
      const Mark& awaits = stream->steps.front().awaits;
      return awaits == nullptr || awaits->has_value();
    });
    if (runnable.empty()) simt::fault("deadlock: every stream waits for an event");
    std::deque<Step>& steps = runnable[simt::random_below(runnable.size())]->steps;
    if (steps.front().work) steps.front().work();
    steps.pop_front();
  }
  simt::set_device_memory_open(false);
}

// Stricter than CUDA, which lets a relaxed thread wait for a stream outside the capture.
template <typename IsDone>
cudaError_t wait_until(const IsDone& is_done) {
  if (capture) return spoil_capture();
  run_until(is_done);
  return cudaSuccess;
}

}  // namespace

void simt::set_launch_fault(std::function<bool()> should_drop) {
  launch_fault = std::move(should_drop);
}

void simt::set_launch_observer(std::function<void(cudaStream_t)> observer) {
  launch_observer = std::move(observer);
}

void simt::set_event_clock(std::function<std::chrono::nanoseconds()> clock) {
  event_clock = std::move(clock);
}

cudaError_t simt::forbid_during_capture() {
  return capture && capture_mode != cudaStreamCaptureModeRelaxed ? spoil_capture() : cudaSuccess;
}

void simt::drain_streams() { run_until(are_all_idle); }

cudaError_t simt::enqueue(cudaStream_t stream, std::function<void()> work) {
  if (is_capturing(stream)) {
    capture->graph.steps.push_back(std::move(work));
    if (stream != capture->origin) capture->unjoined.insert(stream);
  } else {
    queue_of(stream).steps.push_back({std::move(work), nullptr});
  }
  return cudaSuccess;
}

cudaError_t simt::launch(dim3 grid, dim3 block, cudaStream_t stream,
                         std::function<void()> thread_body) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.y > 65535 || grid.z > 65535 ||
      block.x == 0 || block.x > 1024) {
    return fail(cudaErrorInvalidConfiguration);
  }
  if (block.x % 32 != 0 || block.y != 1 || block.z != 1)
    fault("blocks must be rows of whole warps");
  ++activity().launches;
  activity().launch_streams.insert(stream);
  if (launch_fault && launch_fault()) return cudaSuccess;
  if (is_capturing(stream)) {
    capture->graph.kernel_streams.push_back(stream);
  } else if (launch_observer) {
    launch_observer(stream);
  }
  return enqueue(stream, [=, body = std::move(thread_body)] {
    begin_traffic(grid);
    run_grid(grid, block, body);
    end_traffic();
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = streams.emplace_back(new CUstream_st);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (is_capturing(stream)) return spoil_capture();
  run_until([&] { return stream->steps.empty(); });
  std::erase(streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_until([&] { return queue_of(stream).steps.empty(); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, void (*function)(void*), void* data) {
  ++simt::activity().host_functions;
  return simt::enqueue(stream, [=] { function(data); });
}

cudaError_t cudaDeviceSynchronize() { return wait_until(are_all_idle); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (capture && event->captured_on != nullptr) {
    capture->members.insert(stream);
    if (stream == capture->origin) capture->unjoined.erase(event->captured_on);
  } else if (is_capturing(stream)) {
    capture->is_spoiled = true;
    return simt::fail(cudaErrorStreamCaptureIsolation);
  } else {
    queue_of(stream).steps.push_back({nullptr, event->mark});
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (is_capturing(stream)) {
    *event = {nullptr, stream};
    return cudaSuccess;
  }
  *event = {std::make_shared<Mark::element_type>()};
  const auto given = event_clock ? std::optional(Clock::time_point(event_clock())) : std::nullopt;
  return simt::enqueue(stream,
                       [given, mark = event->mark] { *mark = given.value_or(Clock::now()); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_until([&] { return event->mark == nullptr || event->mark->has_value(); });
}

// The host's time, which says nothing about a GPU's.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (start->mark == nullptr || end->mark == nullptr) return simt::fail(cudaErrorInvalidValue);
  if (!start->mark->has_value() || !end->mark->has_value()) return cudaErrorNotReady;
  *milliseconds = std::chrono::duration<float, std::milli>(**end->mark - **start->mark).count();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream == nullptr || capture) return simt::fail(cudaErrorStreamCaptureUnsupported);
  capture = Capture{.origin = stream, .members = {stream}};
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = nullptr;
  if (!capture || capture->origin != stream) return simt::fail(cudaErrorInvalidValue);
  Capture ended = std::move(*capture);
  capture.reset();
  if (ended.is_spoiled) return simt::fail(cudaErrorStreamCaptureInvalidated);
  if (!ended.unjoined.empty()) return simt::fail(cudaErrorStreamCaptureUnjoined);
  ++simt::activity().captures;
  *graph = new CUgraph_st(std::move(ended.graph));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new CUgraph_st(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  ++simt::activity().graph_launches;
  if (launch_observer) std::ranges::for_each(executable->kernel_streams, launch_observer);
  for (const std::function<void()>& step : executable->steps) simt::enqueue(stream, step);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}
