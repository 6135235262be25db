#include "profiling/record/cupti_decoder.h"

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "profiling/record/cupti_occupancy.h"

namespace embcache::profiling {
namespace {

// Later versions only append to these, and they are the ones that CUDA 12 and 13 both declare.
using KernelActivity = CUpti_ActivityKernel9;
using CopyActivity = CUpti_ActivityMemcpy5;
using MemsetActivity = CUpti_ActivityMemset4;
using UnifiedMemoryActivity = CUpti_ActivityUnifiedMemoryCounter2;

// Above any stream's id. Each kind has a row, since faults and migrations overlap without nesting.
constexpr std::int64_t kFirstUnifiedMemoryRow = 2'000'000;

// The records are packed, so their fields must be passed by value.
std::int64_t number(std::uint64_t value) { return static_cast<std::int64_t>(value); }

std::string demangled(const char* name) {
  if (name == nullptr) return "unknown kernel";
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return plain && std::string_view(name).starts_with("_Z") ? plain.get() : name;
}

// "__cudaLaunchKernel_ptsz_v13000" is "cudaLaunchKernel": the analysers match the plain name.
std::string call_name(CUpti_CallbackId id) {
  const char* full = nullptr;
  if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, id, &full) != CUPTI_SUCCESS) {
    return fmt::format("cuda call {}", id);
  }
  std::string_view name = full;
  if (name.starts_with("__")) name.remove_prefix(2);
  name = name.substr(0, name.rfind("_v"));
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) name.remove_suffix(5);
  return std::string(name);
}

bool is_bookkeeping(std::string_view call) {
  constexpr std::array kCalls = {"cudaGetDevice", "cudaSetDevice", "cudaGetLastError",
                                 "cudaPeekAtLastError"};
  return std::ranges::find(kCalls, call) != kCalls.end();
}

template <std::size_t kCount>
const char* name_in(const std::array<const char*, kCount>& names, unsigned value) {
  return names[value < kCount ? value : 0];
}

const char* memory_name(unsigned kind) {
  return name_in(std::array{"Unknown", "Pageable", "Pinned", "Device", "Array", "Managed",
                            "Device Static", "Managed Static"},
                 kind);
}

const char* direction_name(unsigned kind) {
  return name_in(std::array{"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA",
                            "DtoD", "HtoH", "PtoP"},
                 kind);
}

Event kernel_event(const KernelActivity& kernel, const std::vector<Fields>& devices) {
  using Triple = std::vector<std::int64_t>;
  Event event = {
      .category = "kernel",
      .name = demangled(kernel.name),
      .args = {
          {"registers per thread", number(kernel.registersPerThread)},
          {"shared memory", number(kernel.staticSharedMemory + kernel.dynamicSharedMemory)},
          {"grid", Triple{number(kernel.gridX), number(kernel.gridY), number(kernel.gridZ)}},
          {"block", Triple{number(kernel.blockX), number(kernel.blockY), number(kernel.blockZ)}}}};
  for (const Fields& device : devices) {
    const auto* id = find_field<std::int64_t>(device, "id");
    if (id == nullptr || *id != kernel.deviceId) continue;
    const LaunchShape shape = {
        .blocks = number(kernel.gridX) * kernel.gridY * kernel.gridZ,
        .block_threads = kernel.blockX * kernel.blockY * kernel.blockZ,
        .registers = kernel.registersPerThread,
        .static_shared_bytes = static_cast<std::size_t>(kernel.staticSharedMemory),
        .dynamic_shared_bytes = static_cast<std::size_t>(kernel.dynamicSharedMemory)};
    std::ranges::move(occupancy_args(shape, device), std::back_inserter(event.args));
  }
  return event;
}

template <typename Activity>
Event transfer_event(const Activity& transfer, const char* category, const std::string& name) {
  Event event = {.category = category, .name = name, .args = {{"bytes", number(transfer.bytes)}}};
  if (transfer.end > transfer.start) {
    event.args.emplace_back(
        "memory bandwidth (GB/s)",
        static_cast<double>(transfer.bytes) / static_cast<double>(transfer.end - transfer.start));
  }
  return event;
}

Event copy_event(const CopyActivity& copy) {
  return transfer_event(copy, "gpu_memcpy",
                        fmt::format("Memcpy {} ({} -> {})", direction_name(copy.copyKind),
                                    memory_name(copy.srcKind), memory_name(copy.dstKind)));
}

Event memset_event(const MemsetActivity& memset) {
  return transfer_event(memset, "gpu_memset",
                        fmt::format("Memset ({})", memory_name(memset.memoryKind)));
}

// Empty for the kinds that are not asked for. Like a call, it must have no "stream".
std::optional<Event> unified_memory_event(const UnifiedMemoryActivity& counter, int device) {
  Event event = {
      .category = "unified_memory",
      .start = {{device, kFirstUnifiedMemoryRow + counter.counterKind}, number(counter.start)},
      .duration_ns = std::max<std::int64_t>(number(counter.end - counter.start), 0)};
  switch (counter.counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
      event.name = "Migration HtoD";
      event.args = {{"bytes", number(counter.value)}};
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
      event.name = "Migration DtoH";
      event.args = {{"bytes", number(counter.value)}};
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
      event.name = "GPU page fault";
      event.args = {{"faults", number(counter.value)}};
      break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
      // The value is a program counter, and the end means nothing.
      event.name = "CPU page fault";
      event.args = {{"faults", number(1)}};
      event.duration_ns = 0;
      break;
    default:
      return std::nullopt;
  }
  event.args.emplace_back("address", fmt::format("{:#x}", std::uint64_t{counter.address}));
  return event;
}

// No "stream" among the args: Holistic Trace Analysis would count the call as GPU work.
Event call_event(const CUpti_ActivityAPI& call) {
  return {.category = "cuda_runtime",
          .name = call_name(call.cbid),
          .start = {{number(call.processId), number(call.threadId)}, number(call.start)},
          .duration_ns = number(call.end) - number(call.start),
          .args = {{"cbid", number(call.cbid)}}};
}

template <typename Activity>
const Activity& as(const CUpti_Activity* record) {
  return *reinterpret_cast<const Activity*>(record);
}

}  // namespace

template <typename Activity>
void CuptiDecoder::add_device_work(const Activity& activity, Event event) {
  if (activity.start == 0 || activity.end < activity.start) {
    ++lost_;  // CUPTI ran out of device memory for its timestamps, or the work had not ended.
    return;
  }
  event.start = {{number(activity.deviceId), number(activity.streamId)}, number(activity.start)};
  event.duration_ns = number(activity.end - activity.start);
  event.args.insert(event.args.begin(), {{"device", number(activity.deviceId)},
                                         {"context", number(activity.contextId)},
                                         {"stream", number(activity.streamId)}});
  if (activity.graphId != 0) {
    const std::uint64_t node = activity.graphNodeId;
    event.args.emplace_back("graph id", number(activity.graphId));
    event.args.emplace_back("graph node id", number(node));
    if (const auto known = node_operations_.find(node); known != node_operations_.end()) {
      event.args.emplace_back("operation", known->second);
    }
  }
  device_work_.push_back({activity.correlationId, std::move(event)});
}

void CuptiDecoder::decode(std::span<std::uint8_t> buffer) {
  if (buffer.empty()) return;
  CUpti_Activity* record = nullptr;
  CUptiResult status = CUPTI_SUCCESS;
  // The loaded library decides each record's size, so only it can step from one to the next.
  while ((status = cuptiActivityGetNextRecord(buffer.data(), buffer.size(), &record)) ==
         CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      add_device_work(as<KernelActivity>(record),
                      kernel_event(as<KernelActivity>(record), devices_));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      add_device_work(as<CopyActivity>(record), copy_event(as<CopyActivity>(record)));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      add_device_work(as<MemsetActivity>(record), memset_event(as<MemsetActivity>(record)));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
      std::optional<Event> event =
          unified_memory_event(as<UnifiedMemoryActivity>(record), unified_memory_device_);
      if (event && event->start.time_ns == 0) {
        ++lost_;
      } else if (event) {
        unified_memory_.push_back(std::move(*event));
      }
    } else if (record->kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
      const auto& call = as<CUpti_ActivityAPI>(record);
      Event event = call_event(call);
      if (is_bookkeeping(event.name)) continue;
      if (call.start == 0) {
        ++lost_;
      } else {
        calls_.push_back({call.correlationId, std::move(event)});
      }
    } else if (record->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
      const auto& link = as<CUpti_ActivityExternalCorrelation>(record);
      const std::uint32_t correlation = link.correlationId;
      external_ids_[correlation] = number(link.externalId);
    }
  }
  if (status != CUPTI_ERROR_MAX_LIMIT_REACHED) ++lost_;  // At least the one that it stopped at.
}

void CuptiDecoder::finish(Trace& trace) {
  const auto add_event = [&](Record& record) {
    record.event.args.emplace_back("correlation", number(record.correlation));
    if (const auto id = external_ids_.find(record.correlation); id != external_ids_.end()) {
      record.event.args.emplace_back("External id", id->second);
    }
    trace.events.push_back(std::move(record.event));
  };

  std::map<std::uint32_t, std::vector<Point>> work_of_call;
  for (Record& work : device_work_) {
    work_of_call[work.correlation].push_back(work.event.start);
    add_event(work);
  }
  for (Record& call : calls_) {
    if (const auto work = work_of_call.find(call.correlation); work != work_of_call.end()) {
      trace.flows.push_back({call.correlation, call.event.start, std::move(work->second)});
    }
    add_event(call);
  }
  std::ranges::move(unified_memory_, std::back_inserter(trace.events));
  trace.lost_records += lost_;
}

}  // namespace embcache::profiling
