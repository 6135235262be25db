#include "profiling/analysis/times.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "profiling/analysis/analysis.h"
#include "profiling/analysis/timeline_builder.h"

namespace embcache::profiling::analysis {
namespace {

// The union of intervals that come in order of their starts.
class Coverage {
 public:
  template <typename Interval>
  void add(const Interval& interval) {
    if (count_++ == 0) start_ns_ = end_ns_ = interval.start_ns;
    if (interval.end_ns <= end_ns_) return;
    busy_ns_ += interval.end_ns - std::max(interval.start_ns, end_ns_);
    end_ns_ = interval.end_ns;
  }

  std::int64_t count() const { return count_; }
  std::int64_t start_ns() const { return start_ns_; }
  std::int64_t end_ns() const { return end_ns_; }
  std::int64_t total_ns() const { return end_ns_ - start_ns_; }
  std::int64_t busy_ns() const { return busy_ns_; }

 private:
  std::int64_t count_ = 0;
  std::int64_t start_ns_ = 0;
  std::int64_t end_ns_ = 0;
  std::int64_t busy_ns_ = 0;
};

class TimesByName {
 public:
  NamedTime& add(NameId name, std::int64_t duration_ns) {
    NamedTime& time = times_[name];
    time.min_ns = time.count++ == 0 ? duration_ns : std::min(time.min_ns, duration_ns);
    time.max_ns = std::max(time.max_ns, duration_ns);
    add_checked(time.total_ns, duration_ns);
    return time;
  }

  std::vector<NamedTime> longest_first(const Timeline& timeline, const char* nameless) const {
    std::vector<NamedTime> rows;
    rows.reserve(times_.size());
    for (const auto& [name, time] : times_) {
      rows.emplace_back(time).name = name == kNoName ? nameless : timeline.names[name];
    }
    std::sort(rows.begin(), rows.end(), [](const NamedTime& a, const NamedTime& b) {
      return std::tie(b.total_ns, a.name) < std::tie(a.total_ns, b.name);
    });
    return rows;
  }

 private:
  std::unordered_map<NameId, NamedTime> times_;
};

constexpr const char* kUnnamed = "(no name)";

// The queues that were used, by device and id. `used` goes with timeline.queues.
std::vector<QueueTime> queue_times(const Timeline& timeline, const std::vector<Coverage>& used) {
  std::vector<QueueTime> rows;
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (used[i].count() == 0) continue;
    rows.push_back({timeline.queues[i], used[i].count(), used[i].total_ns(), used[i].busy_ns()});
  }
  std::sort(rows.begin(), rows.end(), [](const QueueTime& a, const QueueTime& b) {
    return std::tie(a.queue.device, a.queue.id, a.queue.name) <
           std::tie(b.queue.device, b.queue.id, b.queue.name);
  });
  return rows;
}

using RangeKind = HostRange::Kind;

// A range that others on its thread may lie in.
struct OpenRange {
  std::int64_t end_ns;
  NamedTime* time;
  NameId operation;  // The innermost of each, this range included.
  NameId annotation;
};

bool has_kind(const Timeline& timeline, RangeKind kind) {
  return std::ranges::find(timeline.host, kind, &HostRange::kind) != timeline.host.end();
}

}  // namespace

HostTimes host_times(Timeline& timeline) {
  std::deque<HostRange>& ranges = timeline.host;
  const bool has_operations = has_kind(timeline, RangeKind::kOperation);
  // Ranges of unknown categories stand in for operations only in another tool's trace.
  const bool is_kineto =
      has_operations || !timeline.device.empty() || has_kind(timeline, RangeKind::kAnnotation);
  std::sort(ranges.begin(), ranges.end(), [](const HostRange& a, const HostRange& b) {
    return std::tuple(a.start_ns, a.kind == RangeKind::kCall, b.end_ns, a.kind, a.name) <
           std::tuple(b.start_ns, b.kind == RangeKind::kCall, a.end_ns, b.kind, b.name);
  });

  Coverage all;
  std::vector<Coverage> threads(timeline.queues.size());
  std::vector<std::vector<OpenRange>> stacks(timeline.queues.size());
  TimesByName operations;
  TimesByName annotations;
  TimesByName calls;
  for (HostRange& range : ranges) {
    if (range.kind == RangeKind::kOther && is_kineto) continue;
    const bool is_annotation = range.kind == RangeKind::kAnnotation;
    // An annotation around a whole step would hide every gap between its operations.
    if (!is_annotation || !has_operations) {
      all.add(range);
      threads[range.queue].add(range);
    }
    if (range.kind == RangeKind::kWorker) continue;

    // A call belongs where it begins: in whole microseconds it can seem to outlast its operation,
    // and one of no length can seem to begin as its operation ends.
    std::vector<OpenRange>& stack = stacks[range.queue];
    while (!stack.empty() && stack.back().end_ns <= range.start_ns &&
           stack.back().end_ns < range.end_ns) {
      stack.pop_back();
    }
    const std::int64_t duration_ns = range.end_ns - range.start_ns;
    TimesByName& table = is_annotation                    ? annotations
                         : range.kind == RangeKind::kCall ? calls
                                                          : operations;
    OpenRange open = {range.end_ns, &table.add(range.name, duration_ns), kNoName, kNoName};
    if (!stack.empty()) {
      const OpenRange& outer = stack.back();
      const std::int64_t shared_end_ns = std::min(range.end_ns, outer.end_ns);
      if (range.kind == RangeKind::kCall) open.end_ns = shared_end_ns;
      open.operation = outer.operation;
      open.annotation = outer.annotation;
      outer.time->self_ns -= shared_end_ns - range.start_ns;
    }
    open.time->self_ns += duration_ns;
    if (is_annotation) open.annotation = range.name;
    if (range.kind == RangeKind::kOperation) open.operation = range.name;
    range.operation = open.operation != kNoName ? open.operation : open.annotation;
    stack.push_back(open);
  }

  std::erase_if(ranges, [](const HostRange& range) {
    return range.kind != RangeKind::kCall || range.correlation == kNoCorrelation;
  });
  std::sort(ranges.begin(), ranges.end(), [](const HostRange& a, const HostRange& b) {
    return std::tie(a.correlation, a.start_ns, b.end_ns) <
           std::tie(b.correlation, b.start_ns, a.end_ns);
  });
  return {.total_ns = all.total_ns(),
          .busy_ns = all.busy_ns(),
          .operations = operations.longest_first(timeline, kUnnamed),
          .annotations = annotations.longest_first(timeline, kUnnamed),
          .calls = calls.longest_first(timeline, kUnnamed),
          .threads = queue_times(timeline, threads)};
}

namespace {

using WorkKind = DeviceWork::Kind;

// A GPU takes a few microseconds to start queued work. A longer gap is a wait for something.
constexpr std::int64_t kLongestTurnaroundNs = 10'000;

// By name id, since names run to kilobytes and recur a million times.
template <typename Test>
std::vector<bool> names_where(const Timeline& timeline, const Test& test) {
  std::vector<bool> matches;
  for (const std::string& name : timeline.names) matches.push_back(test(name));
  return matches;
}

bool names_communication(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  return has("nccl") || has("rccl") || has("msccl") || has("oneccl");
}

bool names_graph_launch(std::string_view name) { return name.find("GraphLaunch") != name.npos; }

// Follows the links from device work to its launch call, and keeps what is per launch.
class Launches {
 public:
  explicit Launches(const Timeline& timeline)
      : calls_(timeline.host),
        is_graph_launch_(names_where(timeline, names_graph_launch)),
        has_started_(calls_.size()) {}

  // For all work, in order of start. Returns its call, or null.
  const HostRange* add(const DeviceWork& work) {
    const auto found =
        std::ranges::lower_bound(calls_, work.correlation, {}, &HostRange::correlation);
    const HostRange* call =
        found != calls_.end() && found->correlation == work.correlation ? &*found : nullptr;
    std::optional<std::int64_t> delay_ns;
    // A graph's later nodes wait for the earlier ones, not for the launch.
    if (call != nullptr && !has_started_[found - calls_.begin()]) {
      has_started_[found - calls_.begin()] = true;
      delay_ns = delays_ns_.emplace_back(std::max<std::int64_t>(work.start_ns - call->end_ns, 0));
    }
    const bool is_node = work.graph != 0 || (call != nullptr && is_graph_launch_[call->name]);
    if (is_node && work.correlation != kNoCorrelation) {
      const auto [entry, is_new] = replay_ids_.try_emplace(work.correlation, replays_.size());
      if (is_new) {
        replays_.push_back(
            {.correlation = work.correlation, .graph = work.graph, .launch_delay_ns = delay_ns});
        nodes_.emplace_back();
      }
      nodes_[entry->second].add(work);
    }
    return call;
  }

  LaunchDelay delay() {
    if (delays_ns_.empty()) return {};
    std::sort(delays_ns_.begin(), delays_ns_.end());
    const std::int64_t count = std::ssize(delays_ns_);
    const auto percentile = [&](int rank) { return delays_ns_[(count * rank + 99) / 100 - 1]; };
    return {count, percentile(50), percentile(95), delays_ns_.back()};
  }

  std::vector<GraphReplay> take_replays(std::int64_t origin_ns) {
    for (std::size_t i = 0; i < replays_.size(); ++i) {
      replays_[i].nodes = nodes_[i].count();
      replays_[i].start_ns = nodes_[i].start_ns() - origin_ns;
      replays_[i].total_ns = nodes_[i].total_ns();
      replays_[i].busy_ns = nodes_[i].busy_ns();
    }
    return std::move(replays_);
  }

 private:
  const std::deque<HostRange>& calls_;
  std::vector<bool> is_graph_launch_;
  std::vector<bool> has_started_;
  std::vector<std::int64_t> delays_ns_;
  std::unordered_map<std::int64_t, std::size_t> replay_ids_;
  std::vector<GraphReplay> replays_;
  std::vector<Coverage> nodes_;
};

void explain_gap(std::int64_t from_ns, std::int64_t to_ns, const HostRange* call,
                 IdleCauses& causes) {
  const std::int64_t gap_ns = to_ns - from_ns;
  if (call == nullptr) {
    causes.unknown_ns += gap_ns;
  } else if (call->end_ns <= from_ns) {
    (gap_ns <= kLongestTurnaroundNs ? causes.turnaround_ns : causes.dependency_ns) += gap_ns;
  } else {
    const std::int64_t called_ns = std::clamp(call->start_ns, from_ns, to_ns);
    causes.host_ns += called_ns - from_ns;
    causes.launch_ns += to_ns - called_ns;
  }
}

// Work of one kind, and how much of it compute kernels hide.
class BesideCompute {
 public:
  void add_own(const DeviceWork& work) {
    own_.add(work);
    either_.add(work);
  }
  void add_compute(const DeviceWork& work) { either_.add(work); }

  const Coverage& own() const { return own_; }
  std::int64_t overlap_ns(const Coverage& compute) const {
    return own_.busy_ns() - (either_.busy_ns() - compute.busy_ns());
  }

 private:
  Coverage own_;
  Coverage either_;
};

}  // namespace

DeviceTimes device_times(Timeline& timeline) {
  std::sort(timeline.device.begin(), timeline.device.end(),
            [](const DeviceWork& a, const DeviceWork& b) {
              return std::tie(a.start_ns, a.correlation, a.end_ns) <
                     std::tie(b.start_ns, b.correlation, b.end_ns);
            });
  const std::vector<bool> is_communication = names_where(timeline, names_communication);

  DeviceTimes times;
  Launches launches(timeline);
  Coverage all;
  Coverage compute;
  Coverage memsets;
  BesideCompute copying;
  BesideCompute communication;
  std::vector<Coverage> queues(timeline.queues.size());
  TimesByName kernels;
  TimesByName copies;
  TimesByName operations;
  for (const DeviceWork& work : timeline.device) {
    const HostRange* call = launches.add(work);
    if (call == nullptr) ++times.unlinked_count;
    if (all.count() > 0 && work.start_ns > all.end_ns()) {
      explain_gap(all.end_ns(), work.start_ns, call, times.idle_causes);
    }
    all.add(work);
    queues[work.queue].add(work);

    const std::int64_t duration_ns = work.end_ns - work.start_ns;
    const bool takes_callers = work.operation == kNoName && call != nullptr;
    operations.add(takes_callers ? call->operation : work.operation, duration_ns);
    TimesByName& table = work.kind == WorkKind::kKernel ? kernels : copies;
    add_checked(table.add(work.name, duration_ns).bytes, work.bytes);
    if (work.kind == WorkKind::kCopy) {
      copying.add_own(work);
    } else if (work.kind == WorkKind::kMemset) {
      memsets.add(work);
    } else if (is_communication[work.name]) {
      communication.add_own(work);
    } else {
      compute.add(work);
      copying.add_compute(work);
      communication.add_compute(work);
    }
  }

  times.kernel_count = compute.count() + communication.own().count();
  times.copy_count = copying.own().count();
  times.memset_count = memsets.count();
  times.total_ns = all.total_ns();
  times.busy_ns = all.busy_ns();
  times.compute_ns = compute.busy_ns();
  times.copy_ns = copying.own().busy_ns();
  times.memset_ns = memsets.busy_ns();
  times.communication_ns = communication.own().busy_ns();
  times.copy_overlap_ns = copying.overlap_ns(compute);
  times.communication_overlap_ns = communication.overlap_ns(compute);
  times.launch_delay = launches.delay();
  times.kernels = kernels.longest_first(timeline, kUnnamed);
  times.copies = copies.longest_first(timeline, kUnnamed);
  times.operations = operations.longest_first(timeline, "(no operation)");
  times.queues = queue_times(timeline, queues);
  times.replays = launches.take_replays(all.start_ns());
  return times;
}

}  // namespace embcache::profiling::analysis
