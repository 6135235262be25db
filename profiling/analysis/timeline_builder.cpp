#include "profiling/analysis/timeline_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "profiling/analysis/text.h"

namespace embcache::profiling::analysis {
namespace {

std::int64_t time_field(const EventText& event, const char* key, std::string_view text) {
  if (const auto time = nanoseconds_in(text)) return *time;
  throw std::invalid_argument(
      fmt::format("the \"{}\" of event '{}' is {}; it must be microseconds, at most {}", key,
                  cut_short(event.name, 60), text.empty() ? "missing" : cut_short(text, 40),
                  kMaxTimeNs / 1000));
}

std::pair<std::int64_t, std::int64_t> extent_of(const EventText& event) {
  const std::int64_t start = time_field(event, "ts", event.ts);
  const std::int64_t end = start + std::max<std::int64_t>(time_field(event, "dur", event.dur), 0);
  if (end > kMaxTimeNs) {
    throw std::invalid_argument(fmt::format("event '{}' ends after the limit of {} microseconds",
                                            cut_short(event.name, 60), kMaxTimeNs / 1000));
  }
  return {start, end};
}

std::int64_t amount_in(std::string_view text) {
  return std::max<std::int64_t>(whole_number_in(text).value_or(0), 0);
}

// The oldest files have "stream 7" for a tid. -1 for text with no number.
std::int64_t row_number(std::string_view id) {
  return whole_number_in(id.substr(id.rfind(' ') + 1)).value_or(-1);
}

// Empty unless the range is a numbered step, PyTorch's or ours. With its number, no step would add
// up with another or match one in a second trace. Old files have PyTorch's among the operations.
std::string_view step_in(std::string_view name, HostRange::Kind kind) {
  if (name.starts_with("ProfilerStep#")) return "ProfilerStep";
  const bool is_batch = kind == HostRange::Kind::kAnnotation && name.starts_with("batch ") &&
                        whole_number_in(name.substr(6));
  return is_batch ? "batch" : "";
}

// Rows that are neither the host's time nor work: waits, copies of annotations, the profiler's own.
bool is_commentary(std::string_view category) {
  return category == "Trace" || category == "overhead" || category == "gpu_user_annotation" ||
         category == "python_function" || category == "collective_comm" ||
         category.starts_with("cuda_") || category.starts_with("xpu_") ||
         category.starts_with("mtia_") || category.starts_with("hpu_");
}

}  // namespace

std::optional<std::int64_t> whole_number_in(std::string_view text) {
  // A trip through a data frame turns 7 into 7.0.
  if (text.ends_with(".0")) text.remove_suffix(2);
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) return {};
  return number;
}

void add_checked(std::int64_t& sum, std::int64_t amount) {
  if (__builtin_add_overflow(sum, amount, &sum)) {
    throw std::invalid_argument("its times or sizes add up to more than 64 bits hold");
  }
}

void TimelineBuilder::add(const EventText& event) {
  if (event.phase == "M" && event.name == "thread_name") return add_label(event);
  if (event.phase == "B") ++timeline_.unread_pairs;
  const std::string_view category = event.category;
  if (category == "unified_memory" && (event.phase == "X" || event.phase == "i")) {
    PageActivity& pages = timeline_.unified_memory[std::string(event.name)];
    ++pages.count;
    add_checked(pages.bytes, amount_in(event.bytes));
    add_checked(pages.faults, amount_in(event.faults));
    return;
  }
  if (event.phase != "X") return;

  if (category == "kernel" || category == "Kernel") {
    add_device(event, DeviceWork::Kind::kKernel);
  } else if (category == "gpu_memcpy" || category == "Memcpy") {
    add_device(event, DeviceWork::Kind::kCopy);
  } else if (category == "gpu_memset" || category == "Memset") {
    add_device(event, DeviceWork::Kind::kMemset);
  } else if (category == "cpu_op" || category == "Operator") {
    add_host(event, HostRange::Kind::kOperation);
  } else if (category.ends_with("_runtime") || category.ends_with("_driver") ||
             category == "Runtime") {
    add_host(event, HostRange::Kind::kCall);
  } else if (category == "user_annotation") {
    add_host(event, HostRange::Kind::kAnnotation);
  } else if (category == "worker") {
    add_host(event, HostRange::Kind::kWorker);
  } else if (!is_commentary(category) && !event.dur.empty()) {
    add_host(event, HostRange::Kind::kOther);
  }
}

NameId TimelineBuilder::intern(std::string_view name) {
  if (const auto known = name_ids_.find(name); known != name_ids_.end()) return known->second;
  const auto id = static_cast<NameId>(timeline_.names.size());
  name_ids_.emplace(timeline_.names.emplace_back(name), id);
  return id;
}

std::uint32_t TimelineBuilder::queue_of(const EventText& event, bool is_device) {
  const std::string_view tid = event.tid.empty() ? event.stream : event.tid;
  const auto [entry, is_new] =
      queue_ids_.try_emplace({intern(event.pid), intern(tid), is_device}, timeline_.queues.size());
  if (!is_new) return entry->second;
  Resource queue = {row_number(event.pid), row_number(tid), Resource::Kind::kOther, "queue "};
  if (!is_device) {
    queue.kind = Resource::Kind::kHostThread;
    queue.name = "thread ";
  } else if (!event.sycl_queue.empty()) {
    queue.kind = Resource::Kind::kSyclQueue;
    queue.name = "sycl queue ";
  } else if (!event.stream.empty()) {
    queue.kind = Resource::Kind::kCudaStream;
    queue.name = "stream ";
  }
  if (!tid.empty() && !whole_number_in(tid)) queue.name.clear();
  queue.name += tid.empty() ? "?" : tid;
  timeline_.queues.push_back(std::move(queue));
  return entry->second;
}

void TimelineBuilder::add_label(const EventText& event) {
  const std::string_view label = event.label.substr(0, event.label.find_last_not_of(' ') + 1);
  if (label.empty()) return;
  // PyTorch labels a host thread (0, 0), which is also the row of ROCm's stream 0.
  for (const bool is_device : {false, true}) {
    if (label.starts_with(is_device ? "thread " : "stream ")) continue;
    labels_[{intern(event.pid), intern(event.tid), is_device}] = label;
  }
}

void TimelineBuilder::add_device(const EventText& event, DeviceWork::Kind kind) {
  const auto [start, end] = extent_of(event);
  timeline_.device.push_back(
      {.start_ns = start,
       .end_ns = end,
       .correlation = whole_number_in(event.correlation).value_or(kNoCorrelation),
       .bytes = amount_in(event.bytes),
       .graph = static_cast<std::uint32_t>(amount_in(event.graph)),
       .queue = queue_of(event, true),
       .name = intern(event.name),
       .operation = intern(event.operation),
       .kind = kind});
}

void TimelineBuilder::add_host(const EventText& event, HostRange::Kind kind) {
  const auto [start, end] = extent_of(event);
  const std::string_view step = step_in(event.name, kind);
  timeline_.host.push_back(
      {.start_ns = start,
       .end_ns = end,
       .correlation = whole_number_in(event.correlation).value_or(kNoCorrelation),
       .queue = queue_of(event, false),
       .name = intern(step.empty() ? event.name : step),
       .operation = kNoName,
       .kind = step.empty() ? kind : HostRange::Kind::kAnnotation});
}

Timeline TimelineBuilder::finish() && {
  for (const auto& [row, queue] : queue_ids_) {
    if (const auto label = labels_.find(row); label != labels_.end()) {
      timeline_.queues[queue].name = label->second;
    }
  }
  return std::move(timeline_);
}

}  // namespace embcache::profiling::analysis
