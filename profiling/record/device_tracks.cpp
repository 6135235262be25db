#include "profiling/record/device_tracks.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

namespace embcache::profiling {
namespace {

constexpr std::int64_t kFirstGpuSortIndex = 5'000'000;

std::int64_t integer_arg(const Event& event, std::string_view name) {
  const auto* value = find_field<std::int64_t>(event.args, name);
  return value != nullptr ? *value : 0;
}

struct Work {
  const Event* event;
  const Event* annotation;  // Null where it is not known.
  std::string operation;    // Empty where it is not known.
  std::int64_t replay;      // The launch's correlation, for a graph node that names its operation.
};

// Each stream's work in time order. It points into `trace.events`.
std::map<Row, std::vector<Work>> work_by_stream(const Trace& trace) {
  std::map<std::int64_t, const Event*> operations;
  std::map<std::int64_t, const Event*> annotations_by_start;
  for (const Event& event : trace.events) {
    if (event.category == "cpu_op") operations[integer_arg(event, "External id")] = &event;
    if (event.category == "user_annotation") annotations_by_start[event.start.time_ns] = &event;
  }
  const auto annotation_around = [&](const Event& operation) -> const Event* {
    const auto after = annotations_by_start.upper_bound(operation.start.time_ns);
    if (after == annotations_by_start.begin()) return nullptr;
    const Event* last = std::prev(after)->second;
    return operation.start.time_ns <= last->start.time_ns + last->duration_ns ? last : nullptr;
  };

  std::map<Row, std::vector<Work>> streams;
  for (const Event& event : trace.events) {
    if (find_field<std::int64_t>(event.args, "stream") == nullptr) continue;
    Work& work = streams[event.start.row].emplace_back(Work{&event});
    if (const auto found = operations.find(integer_arg(event, "External id"));
        found != operations.end()) {
      work.operation = found->second->name;
      work.annotation = annotation_around(*found->second);
    }
    if (const auto* captured = find_field<std::string>(event.args, "operation")) {
      work.operation = *captured;
      work.replay = integer_arg(event, "correlation");
    }
  }
  for (auto& [row, work] : streams) {
    std::ranges::stable_sort(work, {}, [](const Work& one) { return one.event->start.time_ns; });
  }
  return streams;
}

// A stream that only ever ran one operation is named after it.
std::string role_of(const std::vector<Work>& stream) {
  std::set<std::string> operations;
  for (const Work& work : stream) {
    if (!work.operation.empty()) operations.insert(work.operation);
  }
  return operations.size() == 1 ? *operations.begin() : "compute";
}

// A range for each run of work that belongs together. Ranges reach a little past their work, so
// that viewers nest them above it.
template <typename Together, typename Describe>
void add_ranges(const std::vector<Work>& stream, std::int64_t margin_ns, const Together& together,
                const Describe& describe, std::vector<Event>& ranges) {
  for (auto first = stream.begin(); first != stream.end();) {
    std::int64_t end_ns = 0;
    auto next = first;
    for (; next != stream.end() && together(*first, *next); ++next) {
      end_ns = std::max(end_ns, next->event->start.time_ns + next->event->duration_ns);
    }
    if (Event range = describe(*first); !range.name.empty()) {
      range.category = "gpu_user_annotation";
      range.start = {first->event->start.row, first->event->start.time_ns - margin_ns};
      range.duration_ns = end_ns + margin_ns - range.start.time_ns;
      ranges.push_back(std::move(range));
    }
    first = next;
  }
}

std::vector<Event> ranges_over(const std::vector<Work>& stream) {
  std::vector<Event> ranges;
  add_ranges(
      stream, 2, [](const Work& a, const Work& b) { return a.annotation == b.annotation; },
      [](const Work& work) { return work.annotation != nullptr ? *work.annotation : Event(); },
      ranges);
  add_ranges(
      stream, 1,
      [](const Work& a, const Work& b) {
        return a.replay == b.replay && a.operation == b.operation;
      },
      [](const Work& work) { return Event{.name = work.replay != 0 ? work.operation : ""}; },
      ranges);
  return ranges;
}

}  // namespace

void add_device_tracks(Trace& trace) {
  std::vector<Event> ranges;
  std::vector<Resource> resources;
  for (const auto& [row, stream] : work_by_stream(trace)) {
    resources.push_back({row.pid, row.tid, Resource::Kind::kCudaStream,
                         fmt::format("stream {} ({})", row.tid, role_of(stream))});
    std::ranges::move(ranges_over(stream), std::back_inserter(ranges));
  }
  std::set<Row> unified_memory_rows;
  for (const Event& event : trace.events) {
    if (event.category != "unified_memory" || !unified_memory_rows.insert(event.start.row).second)
      continue;
    resources.push_back({event.start.row.pid, event.start.row.tid, Resource::Kind::kOther,
                         fmt::format("unified memory ({})", event.name)});
  }
  std::set<std::int64_t> devices;
  for (Resource& resource : resources) {
    if (devices.insert(resource.device).second) {
      trace.processes.push_back({resource.device, fmt::format("GPU {}", resource.device),
                                 kFirstGpuSortIndex + resource.device});
    }
    trace.resources.push_back(std::move(resource));
  }
  std::ranges::move(ranges, std::back_inserter(trace.events));
}

std::map<std::string, Point> annotation_starts(const Trace& trace) {
  std::map<std::string, Point> on_device;
  std::map<std::string, Point> on_host;
  for (const Event& event : trace.events) {
    if (event.category == "user_annotation") on_host.emplace(event.name, event.start);
    if (event.category != "gpu_user_annotation") continue;
    Point& first = on_device.emplace(event.name, event.start).first->second;
    if (event.start.time_ns < first.time_ns) first = event.start;
  }
  return on_device.empty() ? on_host : on_device;
}

}  // namespace embcache::profiling
