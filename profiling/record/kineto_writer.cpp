#include "profiling/record/kineto_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/json.h"

namespace embcache::profiling {
namespace {

// Exactly three decimals, from integers. The JSON library would go through a double.
std::string microseconds(std::int64_t nanoseconds) {
  nanoseconds = std::max<std::int64_t>(nanoseconds, 0);
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

// Kineto counts from a point months back, which leaves readers' doubles no room for nanoseconds.
std::int64_t base_time_ns(const Trace& trace) {
  if (trace.events.empty()) return 0;
  const auto start_of = [](const Event& event) { return event.start.time_ns; };
  return start_of(*std::ranges::min_element(trace.events, {}, start_of)) / 1000 * 1000;
}

Json header_of(const Trace& trace, std::int64_t base_ns) {
  // Holistic Trace Analysis takes the first "rank" in the text, wherever it is.
  Json header = {{"schemaVersion", 1},
                 {"distributedInfo", {{"rank", 0}}},
                 {"deviceProperties", Json::array()}};
  for (const Fields& device : trace.devices) header["deviceProperties"].push_back(json_of(device));
  header.update(json_of(trace.metadata));
  header["embcache_config"] = json_of(trace.config);
  for (const Fields& moved : trace.bandwidths)
    header["embcache_bandwidth"].push_back(json_of(moved));
  header["embcache_lost_records"] = trace.lost_records;
  header["traceName"] = trace.name;
  header["displayTimeUnit"] = "ms";
  header["baseTimeNanoseconds"] = base_ns;
  return header;
}

class EventList {
 public:
  EventList(std::ostream& out, std::int64_t base_ns) : out_(out), base_ns_(base_ns) {}

  void add(Json event, const Point& point, std::optional<std::int64_t> duration_ns = {}) {
    event["pid"] = point.row.pid;
    event["tid"] = point.row.tid;
    std::string text = text_of(event);
    text.pop_back();
    out_ << std::exchange(separator_, ",\n") << text
         << ",\"ts\":" << microseconds(point.time_ns - base_ns_);
    if (duration_ns) out_ << ",\"dur\":" << microseconds(*duration_ns);
    out_ << '}';
  }

  void describe(const Row& row, const char* name, const char* key, const Json& value) {
    add({{"ph", "M"}, {"name", name}, {"args", {{key, value}}}}, {row, base_ns_});
  }

 private:
  std::ostream& out_;
  std::int64_t base_ns_;
  const char* separator_ = "\n";
};

}  // namespace

void write_kineto(const Trace& trace, std::ostream& out) {
  const std::int64_t base_ns = base_time_ns(trace);
  std::string header = text_of(header_of(trace, base_ns), 1);
  header.resize(header.rfind('\n'));
  out << header << ",\n \"traceEvents\": [";

  EventList list(out, base_ns);
  for (const Process& process : trace.processes) {
    list.describe({process.pid, 0}, "process_name", "name", "embcache");
    list.describe({process.pid, 0}, "process_labels", "labels", process.label);
    list.describe({process.pid, 0}, "process_sort_index", "sort_index", process.sort_index);
  }
  for (std::size_t place = 0; place < trace.resources.size(); ++place) {
    const Resource& resource = trace.resources[place];
    list.describe(resource.row(), "thread_name", "name", resource.name);
    list.describe(resource.row(), "thread_sort_index", "sort_index", place);
  }
  for (const Event& event : trace.events) {
    list.add(
        {{"ph", "X"}, {"cat", event.category}, {"name", event.name}, {"args", json_of(event.args)}},
        event.start, event.duration_ns);
  }
  for (const Flow& flow : trace.flows) {
    Json end = {{"ph", "s"}, {"cat", "ac2g"}, {"name", "ac2g"}, {"id", flow.id}};
    list.add(end, flow.from);
    end["ph"] = "f";
    end["bp"] = "e";
    for (const Point& to : flow.to) list.add(end, to);
  }
  for (const Sample& sample : trace.samples) {
    list.add(
        {{"ph", "C"}, {"cat", "counter"}, {"name", sample.track}, {"args", json_of(sample.values)}},
        sample.at);
  }
  out << "\n]\n}\n";
}

}  // namespace embcache::profiling
