#include "profiling/report/trace_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "base/text.h"
#include "profiling/analysis/analysis.h"

namespace embcache::profiling {
namespace {

using namespace analysis;
using SheetKeys = std::vector<std::string>;

template <typename T>
SheetCell cell_if(bool applies, const T& value) {
  return applies ? SheetCell(value) : SheetCell();
}

template <typename T>
SheetCell cell_if(const std::optional<T>& value) {
  return value ? SheetCell(*value) : SheetCell();
}

SheetCell cell_if(const std::string& text) { return cell_if(!text.empty(), text); }

SheetCell ratio_cell(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? SheetCell(static_cast<double>(part) / static_cast<double>(whole))
                   : SheetCell();
}

template <typename Item, typename RowOf>
Sheet list_sheet(const char* name, const char* title, SheetKeys keys,
                 const std::vector<Item>& items, RowOf row_of) {
  return {name,
          title,
          Sheet::Shape::kList,
          std::move(keys),
          items.size(),
          [&items, row_of](std::size_t i) -> SheetRow { return row_of(items[i]); }};
}

Sheet owned_sheet(const char* name, const char* title, SheetKeys keys, std::vector<SheetRow> rows) {
  const std::size_t size = rows.size();
  return {name,
          title,
          Sheet::Shape::kList,
          std::move(keys),
          size,
          [rows = std::move(rows)](std::size_t i) { return rows[i]; }};
}

Sheet record_sheet(const char* name, const char* title,
                   std::initializer_list<std::pair<const char*, SheetCell>> figures,
                   Sheet::Shape shape = Sheet::Shape::kRecord) {
  SheetKeys keys;
  SheetRow row;
  for (const auto& [key, cell] : figures) {
    keys.emplace_back(key);
    row.push_back(cell);
  }
  Sheet sheet = owned_sheet(name, title, std::move(keys), {std::move(row)});
  sheet.shape = shape;
  return sheet;
}

Sheet warnings_sheet(const std::vector<std::string>& warnings, TraceReport& report) {
  std::vector<SheetRow> rows;
  for (const std::string& warning : warnings) {
    report.remarks.push_back("WARNING: " + warning);
    rows.push_back({warning});
  }
  return owned_sheet("warnings", "", {"text"}, std::move(rows));
}

Sheet device_time_sheet(const char* name, const char* title, const std::vector<NamedTime>& times,
                        std::int64_t busy_ns) {
  return list_sheet(
      name, title,
      {"name", "count", "total_ns", "busy_share", "mean_ns", "min_ns", "max_ns", "bytes"}, times,
      [busy_ns](const NamedTime& time) -> SheetRow {
        return {time.name,      time.count,  time.total_ns, ratio_cell(time.total_ns, busy_ns),
                time.mean_ns(), time.min_ns, time.max_ns,   cell_if(time.bytes > 0, time.bytes)};
      });
}

Sheet host_time_sheet(const char* name, const char* title, const std::vector<NamedTime>& times) {
  return list_sheet(name, title,
                    {"name", "count", "total_ns", "self_ns", "mean_ns", "min_ns", "max_ns"}, times,
                    [](const NamedTime& time) -> SheetRow {
                      return {time.name,      time.count,  time.total_ns, time.self_ns,
                              time.mean_ns(), time.min_ns, time.max_ns};
                    });
}

const char* kind_name(Resource::Kind kind) {
  switch (kind) {
    case Resource::Kind::kHostThread:
      return "thread";
    case Resource::Kind::kCudaStream:
      return "stream";
    case Resource::Kind::kSyclQueue:
      return "sycl_queue";
    case Resource::Kind::kOther:
      break;
  }
  return "other";
}

Sheet queue_sheet(const char* name, const char* title, const char* owner,
                  const std::vector<QueueTime>& queues) {
  return list_sheet(
      name, title, {"name", "kind", owner, "id", "count", "total_ns", "busy_ns", "idle_ns"}, queues,
      [](const QueueTime& time) -> SheetRow {
        const Resource& queue = time.queue;
        return {queue.name, kind_name(queue.kind), queue.device, queue.id,
                time.count, time.total_ns,         time.busy_ns, time.total_ns - time.busy_ns};
      });
}

Sheet replay_sheet(const std::vector<GraphReplay>& replays) {
  return list_sheet("graph_replays", "Graph replays",
                    {"correlation", "graph", "nodes", "start_ns", "total_ns", "busy_ns", "idle_ns",
                     "launch_delay_ns"},
                    replays, [](const GraphReplay& replay) -> SheetRow {
                      return {replay.correlation,
                              cell_if(replay.graph != 0, replay.graph),
                              replay.nodes,
                              replay.start_ns,
                              replay.total_ns,
                              replay.busy_ns,
                              replay.total_ns - replay.busy_ns,
                              cell_if(replay.launch_delay_ns)};
                    });
}

Sheet bandwidth_sheet(const Analysis& trace) {
  const bool is_cpu = trace.facts.backend == "cpu";
  return list_sheet(
      is_cpu ? "host_bandwidth" : "bandwidth", is_cpu ? "Bandwidth on the CPU" : "Bandwidth",
      {"name", "operation", "bytes", "time_ns", "gb_per_s", "ceiling", "ceiling_gb_per_s",
       "ceiling_share"},
      trace.bandwidths, [](const AchievedBandwidth& bandwidth) -> SheetRow {
        const BytesMoved& moved = bandwidth.moved;
        const double ceiling = moved.ceiling_gb_per_s;
        return {moved.name,
                cell_if(moved.operation),
                moved.bytes,
                bandwidth.time_ns,
                bandwidth.gb_per_s(),
                cell_if(moved.ceiling),
                cell_if(ceiling > 0, ceiling),
                ceiling > 0 ? SheetCell(bandwidth.gb_per_s() / ceiling) : SheetCell()};
      });
}

Sheet paging_sheet(const Analysis& trace) {
  std::vector<SheetRow> rows;
  for (const auto& [name, pages] : trace.unified_memory) {
    rows.push_back({name, pages.count, cell_if(pages.bytes > 0, pages.bytes),
                    cell_if(pages.faults > 0, pages.faults)});
  }
  return owned_sheet("unified_memory", "Unified memory (not counted as busy)",
                     {"name", "count", "bytes", "faults"}, std::move(rows));
}

void add_device_records(const DeviceTimes& device, std::vector<Sheet>& sheets) {
  const IdleCauses& idle = device.idle_causes;
  const LaunchDelay& delay = device.launch_delay;
  sheets.push_back(record_sheet("counts", "Device events",
                                {{"kernel", device.kernel_count},
                                 {"memcpy", device.copy_count},
                                 {"memset", device.memset_count}}));
  if (!device.has_work()) {
    sheets.back().title.clear();
    return;
  }
  sheets.push_back(record_sheet("busy", "Busy with",
                                {{"compute_ns", device.compute_ns},
                                 {"memcpy_ns", device.copy_ns},
                                 {"memset_ns", device.memset_ns},
                                 {"communication_ns", device.communication_ns}}));
  sheets.push_back(
      record_sheet("overlap", "Overlapped by compute",
                   {{"memcpy_ns", device.copy_overlap_ns},
                    {"memcpy_share", ratio_cell(device.copy_overlap_ns, device.copy_ns)},
                    {"communication_ns", device.communication_overlap_ns},
                    {"communication_share",
                     ratio_cell(device.communication_overlap_ns, device.communication_ns)}}));
  sheets.push_back(record_sheet("idle_causes", "Idle causes",
                                {{"host_ns", idle.host_ns},
                                 {"launch_ns", idle.launch_ns},
                                 {"turnaround_ns", idle.turnaround_ns},
                                 {"dependency_ns", idle.dependency_ns},
                                 {"unknown_ns", idle.unknown_ns}}));
  sheets.push_back(record_sheet("launch_delay", "Launch delay",
                                {{"launches", delay.count},
                                 {"median_ns", cell_if(delay.count > 0, delay.median_ns)},
                                 {"p95_ns", cell_if(delay.count > 0, delay.p95_ns)},
                                 {"max_ns", cell_if(delay.count > 0, delay.max_ns)},
                                 {"events_without_call", device.unlinked_count}}));
}

Sheet change_sheet(const char* name, const char* title, const std::vector<NamedTime>& a,
                   const std::vector<NamedTime>& b) {
  const auto changes = std::make_shared<const std::vector<Change>>(changes_between(a, b));
  return list_sheet(name, title,
                    {"name", "change", "a_count", "b_count", "a_total_ns", "b_total_ns", "delta_ns",
                     "a_mean_ns", "b_mean_ns", "mean_delta_ns", "mean_ratio"},
                    *changes, [changes /* kept alive */](const Change& change) -> SheetRow {
                      const bool in_a = change.a.count > 0;
                      const bool in_b = change.b.count > 0;
                      const std::int64_t a_ns = change.a.mean_ns();
                      const std::int64_t b_ns = change.b.mean_ns();
                      return {change.name,
                              !in_a   ? "appeared"
                              : !in_b ? "vanished"
                                      : "changed",
                              change.a.count,
                              change.b.count,
                              change.a.total_ns,
                              change.b.total_ns,
                              change.delta_ns(),
                              cell_if(in_a, a_ns),
                              cell_if(in_b, b_ns),
                              cell_if(in_a && in_b, b_ns - a_ns),
                              in_b ? ratio_cell(b_ns, a_ns) : SheetCell()};
                    });
}

Sheet totals_sheet(const Analysis& a, const Analysis& b) {
  std::vector<SheetRow> rows;
  const auto add = [&](const char* name, std::int64_t a_ns, std::int64_t b_ns) {
    rows.push_back({name, a_ns, b_ns, b_ns - a_ns, ratio_cell(b_ns, a_ns)});
  };
  if (a.device.has_work() || b.device.has_work()) {
    add("gpu_total", a.device.total_ns, b.device.total_ns);
    add("gpu_busy", a.device.busy_ns, b.device.busy_ns);
    add("gpu_idle", a.device.idle_ns(), b.device.idle_ns());
    add("gpu_compute", a.device.compute_ns, b.device.compute_ns);
    add("gpu_memcpy", a.device.copy_ns, b.device.copy_ns);
    add("gpu_communication", a.device.communication_ns, b.device.communication_ns);
  }
  add("host_total", a.host.total_ns, b.host.total_ns);
  add("host_busy", a.host.busy_ns, b.host.busy_ns);
  return owned_sheet("totals", "Totals", {"name", "a_ns", "b_ns", "delta_ns", "ratio"},
                     std::move(rows));
}

Sheet config_sheet(const TraceFacts& a, const TraceFacts& b) {
  std::map<std::string, std::pair<std::string, std::string>> settings;
  for (const auto& [name, value] : a.config) settings[name].first = value;
  for (const auto& [name, value] : b.config) settings[name].second = value;
  std::vector<SheetRow> rows;
  for (const auto& [name, values] : settings) {
    if (values.first == values.second) continue;
    rows.push_back({name, cell_if(values.first), cell_if(values.second)});
  }
  return owned_sheet("config", "Settings that differ", {"name", "a", "b"}, std::move(rows));
}

}  // namespace

TraceReport analysis_report(const Analysis& trace) {
  const DeviceTimes& device = trace.device;
  const HostTimes& host = trace.host;
  const TraceFacts& facts = trace.facts;
  const bool is_ours = trace.verdict.has_value();
  const Verdict verdict = trace.verdict.value_or(Verdict());
  TraceReport report = {.label = trace.file};
  const Sheet warnings = warnings_sheet(trace.warnings, report);
  if (!device.has_work())
    report.remarks.emplace_back("No device events: every time is the host's.");
  const std::string summary = summary_of(trace);
  for (const std::string_view line : split(summary, '\n')) report.remarks.emplace_back(line);
  if (facts.tracing_overhead) {
    report.remarks.insert(report.remarks.end() - 1,
                          fmt::format("tracing overhead: {:+.1f}%", 100 * *facts.tracing_overhead));
  }

  std::vector<Sheet>& sheets = report.sheets;
  sheets.push_back(record_sheet("summary", "",
                                {{"file", trace.file},
                                 {"total_ns", device.total_ns},
                                 {"busy_ns", device.busy_ns},
                                 {"idle_ns", device.idle_ns()},
                                 {"gpu", cell_if(facts.gpu)},
                                 {"backend", cell_if(facts.backend)},
                                 {"batches", cell_if(facts.batches)},
                                 {"lost_records", cell_if(is_ours, facts.lost_records)},
                                 {"missing_kernels", cell_if(is_ours, facts.missing_kernels)},
                                 {"tracing_overhead", cell_if(facts.tracing_overhead)},
                                 {"bound", cell_if(verdict.bound)},
                                 {"verdict", cell_if(verdict.text)}},
                                Sheet::Shape::kSummary));
  sheets.push_back(warnings);
  add_device_records(device, sheets);
  sheets.push_back(record_sheet("host", "Host",
                                {{"total_ns", host.total_ns},
                                 {"busy_ns", host.busy_ns},
                                 {"idle_ns", host.total_ns - host.busy_ns}}));
  if (is_ours) sheets.push_back(bandwidth_sheet(trace));
  sheets.push_back(device_time_sheet("kernels", "Kernels", device.kernels, device.busy_ns));
  sheets.push_back(
      device_time_sheet("copies", "Copies and memsets", device.copies, device.busy_ns));
  sheets.push_back(device_time_sheet("operations", "Device time by operation", device.operations,
                                     device.busy_ns));
  sheets.push_back(queue_sheet("queues", "Device queues", "device", device.queues));
  sheets.push_back(replay_sheet(device.replays));
  sheets.push_back(paging_sheet(trace));
  sheets.push_back(host_time_sheet("host_operations", "Host time by operation", host.operations));
  sheets.push_back(
      host_time_sheet("host_annotations", "Host time by annotation", host.annotations));
  sheets.push_back(host_time_sheet("host_calls", "Host time by API call", host.calls));
  sheets.push_back(queue_sheet("host_threads", "Host threads", "process", host.threads));
  return report;
}

TraceReport diff_report(const Analysis& a, const Analysis& b) {
  std::vector<std::string> warnings;
  for (const std::string& warning : a.warnings) warnings.push_back("A: " + warning);
  for (const std::string& warning : b.warnings) warnings.push_back("B: " + warning);
  if (a.device.has_work() != b.device.has_work()) {
    warnings.push_back(
        fmt::format("only {} has device events, and host time is not set against them",
                    a.device.has_work() ? "A" : "B"));
  }
  if (a.facts.batches && b.facts.batches && a.facts.batches != b.facts.batches) {
    warnings.push_back(fmt::format("A has {} batches and B has {}, so compare means, not totals",
                                   *a.facts.batches, *b.facts.batches));
  }

  TraceReport report = {.label = fmt::format("A {}, B {}", a.file, b.file)};
  std::vector<Sheet>& sheets = report.sheets;
  sheets.push_back(record_sheet("summary", "", {{"a_file", a.file}, {"b_file", b.file}},
                                Sheet::Shape::kSummary));
  sheets.push_back(warnings_sheet(warnings, report));
  sheets.push_back(config_sheet(a.facts, b.facts));
  sheets.push_back(totals_sheet(a, b));
  const std::size_t first_change = sheets.size();
  sheets.push_back(change_sheet("kernels", "Kernels", a.device.kernels, b.device.kernels));
  sheets.push_back(change_sheet("copies", "Copies and memsets", a.device.copies, b.device.copies));
  sheets.push_back(change_sheet("operations", "Device time by operation", a.device.operations,
                                b.device.operations));
  sheets.push_back(change_sheet("host_operations", "Host time by operation", a.host.operations,
                                b.host.operations));
  if (std::all_of(sheets.begin() + first_change, sheets.end(),
                  [](const Sheet& sheet) { return sheet.size == 0; })) {
    report.remarks.emplace_back("No kernel, copy or operation changed.");
  }
  return report;
}

}  // namespace embcache::profiling
