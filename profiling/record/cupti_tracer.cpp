#include <cuda_runtime.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "profiling/record/cupti_decoder.h"
#include "profiling/record/device_tracer.h"

namespace embcache::profiling {
namespace {

// Not CUPTI_ACTIVITY_KIND_KERNEL, which would serialise the kernels.
constexpr std::array kKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                               CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
                               CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};
constexpr auto kExternalKind = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0;
constexpr std::size_t kBufferBytes = std::size_t{4} << 20;

void check(CUptiResult status, const char* call) {
  if (status == CUPTI_SUCCESS) return;
  if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw std::runtime_error("another profiler holds CUPTI");
  }
  const char* text = "an unknown error";
  cuptiGetResultString(status, &text);
  throw std::runtime_error(std::string(call) + " failed: " + text);
}

struct FullBuffer {
  std::unique_ptr<std::uint8_t, decltype(&std::free)> memory;
  std::size_t valid_bytes;
};

// CUPTI's callbacks take no context, and may run on its own thread. They only park the buffers:
// decoding there would slow the traced pass, and calling CUPTI under this lock could deadlock.
std::mutex inbox_mutex;
std::vector<FullBuffer> inbox;
bool is_inbox_open = false;  // Between traces, records are thrown away.

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* max_records) {
  // malloc's alignment is more than the 8 bytes that records need.
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *bytes = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;
}

void CUPTIAPI take_buffer_back(CUcontext /*context*/, std::uint32_t /*stream*/,
                               std::uint8_t* buffer, std::size_t /*bytes*/,
                               std::size_t valid_bytes) {
  FullBuffer full = {{buffer, std::free}, valid_bytes};
  const std::lock_guard lock(inbox_mutex);
  if (is_inbox_open) inbox.push_back(std::move(full));
}

void open_inbox() {
  const std::lock_guard lock(inbox_mutex);
  is_inbox_open = true;
}

std::vector<FullBuffer> close_inbox() {
  const std::lock_guard lock(inbox_mutex);
  is_inbox_open = false;
  return std::exchange(inbox, {});
}

CUptiResult flush() { return cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

// Since the last call.
std::int64_t take_dropped_records() {
  std::size_t dropped = 0;
  check(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped),
        "cuptiActivityGetNumDroppedRecords");
  return static_cast<std::int64_t>(dropped);
}

// Subscribing is also how CUPTI says that another profiler has it.
class Subscription {
 public:
  explicit Subscription(GraphNodes& nodes) {
    check(cuptiSubscribe(&handle_, GraphNodes::on_callback, &nodes), "cuptiSubscribe");
    // If these fail, a replay's nodes are still traced, under the operation that launches it.
    for (const CUpti_CallbackId id : GraphNodes::kCallbacks) {
      cuptiEnableCallback(1, handle_, CUPTI_CB_DOMAIN_RESOURCE, id);
    }
  }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription() { cuptiUnsubscribe(handle_); }

 private:
  CUpti_SubscriberHandle handle_ = nullptr;
};

// One for all of a tracer's traces. Before 13.1 Update 1, CUPTI gives graph launches wrong
// correlations in every session after the first.
class Session {
 public:
  Session() {
    // The default is a cut-down pthread_self(), which would not match the host ranges' rows.
    check(cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
    check(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer_back),
          "cuptiActivityRegisterCallbacks");
    for (const CUpti_ActivityKind kind : kKinds) {
      const CUptiResult status = cuptiActivityEnable(kind);
      if (status != CUPTI_SUCCESS) end();
      check(status, "cuptiActivityEnable");
    }
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { end(); }

 private:
  static void end() {
    for (const CUpti_ActivityKind kind : kKinds) cuptiActivityDisable(kind);
    close_inbox();
    flush();
  }
};

// False where the system or the device has no such counters.
bool enable_unified_memory(int device) {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT}) {
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE, kind,
                        static_cast<std::uint32_t>(device), /*enable=*/1});
  }
  return cuptiActivityConfigureUnifiedMemoryCounter(
             counters.data(), static_cast<std::uint32_t>(counters.size())) == CUPTI_SUCCESS &&
         cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) == CUPTI_SUCCESS;
}

class CuptiTracer final : public DeviceTracer {
 public:
  std::int64_t now_ns() const override {
    std::uint64_t now = 0;
    cuptiGetTimestamp(&now);
    return static_cast<std::int64_t>(now);
  }

  void start(std::optional<int> unified_memory_device) override {
    check(flush(), "cuptiActivityFlushAll");
    take_dropped_records();
    open_inbox();
    unified_memory_device_ = unified_memory_device;
    counts_unified_memory_ = unified_memory_device && enable_unified_memory(*unified_memory_device);
    // The first record after a flush has CUPTI fetch and clear a buffer. Traces omit this call.
    int ordinal = 0;
    static_cast<void>(cudaGetDevice(&ordinal));
  }

  void enter(std::int64_t external_id) noexcept override {
    cuptiActivityPushExternalCorrelationId(kExternalKind, external_id);
  }

  void leave() noexcept override {
    std::uint64_t popped = 0;
    cuptiActivityPopExternalCorrelationId(kExternalKind, &popped);
  }

  void stop(Trace& trace) override {
    if (counts_unified_memory_) cuptiActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    if (unified_memory_device_)
      trace.metadata.emplace_back("embcache_unified_memory_counters", counts_unified_memory_);
    const CUptiResult status = flush();
    const std::vector<FullBuffer> buffers = close_inbox();
    check(status, "cuptiActivityFlushAll");
    CuptiDecoder decoder(trace.devices, graph_nodes_.for_trace(),
                         unified_memory_device_.value_or(0));
    for (const FullBuffer& buffer : buffers) {
      decoder.decode({buffer.memory.get(), buffer.valid_bytes});
    }
    decoder.finish(trace);

    trace.lost_records += take_dropped_records();
    std::uint32_t version = 0;
    check(cuptiGetVersion(&version), "cuptiGetVersion");
    trace.metadata.emplace_back("cupti_version", std::int64_t{version});
  }

 private:
  GraphNodes graph_nodes_;
  Subscription subscription_{graph_nodes_};
  Session session_;
  std::optional<int> unified_memory_device_;
  bool counts_unified_memory_ = false;
};

}  // namespace

std::unique_ptr<DeviceTracer> open_cupti() { return std::make_unique<CuptiTracer>(); }

}  // namespace embcache::profiling
