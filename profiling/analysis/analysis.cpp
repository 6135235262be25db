#include "profiling/analysis/analysis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "profiling/analysis/analysis.h"
#include "profiling/analysis/kineto_reader.h"
#include "profiling/analysis/text.h"
#include "profiling/analysis/times.h"
#include "profiling/analysis/verdict.h"

namespace embcache::profiling::analysis {
namespace {

std::vector<std::string> warnings_about(const Analysis& analysis, std::int64_t unread_pairs) {
  std::vector<std::string> warnings;
  if (analysis.facts.is_incomplete()) {
    warnings.push_back(fmt::format("the trace is INCOMPLETE ({}), so work shows as idle time",
                                   loss_text(analysis.facts)));
  }
  const std::vector<QueueTime>& queues = analysis.device.queues;
  if (!queues.empty() && queues.front().queue.device != queues.back().queue.device) {
    warnings.emplace_back("several GPUs are in the trace, and busy means that any of them works");
  }
  if (unread_pairs > 0) {
    warnings.push_back(
        fmt::format("ranges written as begin and end events are left out: {}", unread_pairs));
  }
  return warnings;
}

std::string top_line(const char* what, const std::vector<NamedTime>& times) {
  if (times.empty()) return "";
  return fmt::format("top {}: {}, {} x {} = {}\n", what, short_name(times[0].name, 60),
                     times[0].count, duration_text(times[0].mean_ns()),
                     duration_text(times[0].total_ns));
}

std::string busy_line(const char* who, std::int64_t busy_ns, std::int64_t total_ns) {
  return fmt::format("{} busy {} of {} ({:.1f}%), idle {}\n", who, duration_text(busy_ns),
                     duration_text(total_ns), percent_of(busy_ns, total_ns),
                     duration_text(total_ns - busy_ns));
}

}  // namespace

Analysis analyze_file(const std::string& path) {
  Timeline timeline = read_kineto(path);
  Analysis analysis = {.file = path,
                       .facts = std::move(timeline.facts),
                       .unified_memory = std::move(timeline.unified_memory)};
  try {
    analysis.host = host_times(timeline);
    analysis.device = device_times(timeline);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(printable(fmt::format("{}: {}", path, error.what())));
  }
  analysis.bandwidths = achieved_bandwidths(analysis);
  if (!analysis.facts.backend.empty()) analysis.verdict = verdict_of(analysis);
  analysis.warnings = warnings_about(analysis, timeline.unread_pairs);
  return analysis;
}

std::string summary_of(const Analysis& analysis) {
  const DeviceTimes& device = analysis.device;
  const HostTimes& host = analysis.host;
  std::string text;
  if (device.has_work()) {
    text = busy_line("GPU", device.busy_ns, device.total_ns) +
           (device.kernels.empty() ? top_line("copy", device.copies)
                                   : top_line("kernel", device.kernels));
  } else {
    text = busy_line("host", host.busy_ns, host.total_ns) +
           (host.operations.empty() ? "no device events and no operations\n"
                                    : top_line("host operation", host.operations));
  }
  const char* separator = "bandwidth: ";
  for (const AchievedBandwidth& bandwidth : analysis.bandwidths) {
    text += std::exchange(separator, "; ") + bandwidth_text(bandwidth);
  }
  if (!analysis.bandwidths.empty()) text += '\n';
  if (analysis.verdict) text += analysis.verdict->text + '\n';
  return text;
}

std::vector<Change> changes_between(const std::vector<NamedTime>& a,
                                    const std::vector<NamedTime>& b) {
  std::map<std::string_view, Change> by_name;
  for (const NamedTime& time : a) by_name[time.name].a = time;
  for (const NamedTime& time : b) by_name[time.name].b = time;
  std::vector<Change> changes;
  for (auto& [name, change] : by_name) {
    if (change.a.count == change.b.count && change.delta_ns() == 0) continue;
    changes.emplace_back(std::move(change)).name = name;
  }
  std::sort(changes.begin(), changes.end(), [](const Change& x, const Change& y) {
    const std::int64_t excess = std::abs(x.delta_ns()) - std::abs(y.delta_ns());
    return excess != 0 ? excess > 0 : x.name < y.name;
  });
  return changes;
}

}  // namespace embcache::profiling::analysis
