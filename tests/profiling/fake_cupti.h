// CUPTI with no driver. The calls that need one are defined in fake_cupti.cpp, and so take the
// place of the library's; stepping through records and naming calls is the real library.
#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>

#include <cstdint>
#include <set>
#include <span>
#include <vector>

namespace embcache::testing {

struct FakeDriver {
  CUptiResult subscribe_status = CUPTI_SUCCESS;
  CUptiResult unified_memory_status = CUPTI_SUCCESS;
  CUpti_ActivityKind unsupported = CUPTI_ACTIVITY_KIND_INVALID;
  bool is_subscribed = false;
  bool uses_system_thread_ids = false;
  std::set<CUpti_ActivityKind> enabled;
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> unified_memory_counters;
  CUpti_CallbackFunc callback = nullptr;
  void* callback_data = nullptr;
  std::set<CUpti_CallbackId> resource_callbacks;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  int sessions = 0;
  int buffer_requests = 0;
  std::span<std::uint8_t> buffer;  // Asked for at the first record after a flush.
  std::size_t used_bytes = 0;
  std::size_t dropped = 0;
  std::uint64_t now_ns = 0;
  std::vector<std::uint64_t> external_ids;
};
extern FakeDriver driver;

// The records of the installed library, whose sizes it will step by.
#if CUPTI_API_VERSION >= 130100
using KernelRecord = CUpti_ActivityKernel11;
#elif CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif
#if CUPTI_API_VERSION >= 26
using CopyRecord = CUpti_ActivityMemcpy6;
using UnifiedMemoryRecord = CUpti_ActivityUnifiedMemoryCounter3;
#else
using CopyRecord = CUpti_ActivityMemcpy5;
using UnifiedMemoryRecord = CUpti_ActivityUnifiedMemoryCounter2;
#endif

void emit_bytes(std::span<const std::byte> record);

template <typename Record>
void emit(const Record& record) {
  emit_bytes(std::as_bytes(std::span(&record, 1)));
}

template <typename Record>
Record on_stream_7(CUpti_ActivityKind kind, std::uint32_t correlation, std::uint64_t start,
                   std::uint64_t end) {
  Record record = {};
  record.kind = kind;
  record.start = start;
  record.end = end;
  record.deviceId = 1;
  record.streamId = 7;
  record.correlationId = correlation;
  return record;
}

// As if this thread had made the call, taking `duration_ns` from the driver's now.
void make_call(CUpti_CallbackId call, std::uint32_t correlation, std::uint64_t duration_ns);

// As if a node had been captured or, given an original, cloned for an executable graph.
void make_graph_node(std::uint64_t id, std::uint64_t original_id = 0);

}  // namespace embcache::testing
