#include "profiling/analysis/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "profiling/analysis/text.h"

namespace embcache::profiling::analysis {
namespace {

// A limit is the bound once it explains this much of the time.
constexpr double kBoundPercent = 50;

bool ran_on_cpu(const Analysis& analysis) { return analysis.facts.backend == "cpu"; }
bool crosses_link(const BytesMoved& moved) { return moved.ceiling == "host_link"; }

std::int64_t working_ns(const Analysis& analysis) {
  return ran_on_cpu(analysis) ? analysis.host.busy_ns : analysis.device.busy_ns;
}

// The share of the busy time that the bytes would take even at their ceilings. A share of the
// ceiling alone would let a brief operation at full speed decide for the whole run.
struct Floor {
  double percent = 0;
  const AchievedBandwidth* largest = nullptr;

  std::string text(const char* bytes) const {
    if (largest == nullptr) return fmt::format("no {} bytes are recorded", bytes);
    return fmt::format("{} bytes need {:.0f}% of the busy time ({})", bytes, std::floor(percent),
                       bandwidth_text(*largest));
  }
};

Floor floor_of(const Analysis& analysis, bool is_link) {
  Floor floor;
  double largest_ns = 0;
  std::map<std::string, double> by_operation;
  for (const AchievedBandwidth& bandwidth : analysis.bandwidths) {
    const BytesMoved& moved = bandwidth.moved;
    if (crosses_link(moved) != is_link || moved.ceiling_gb_per_s <= 0) continue;
    // The processor's caches can beat a ceiling, but that explains no other operation's time.
    const double needed_ns = std::min(static_cast<double>(moved.bytes) / moved.ceiling_gb_per_s,
                                      static_cast<double>(bandwidth.time_ns));
    by_operation[moved.operation] = std::max(by_operation[moved.operation], needed_ns);
    if (floor.largest == nullptr || needed_ns > largest_ns) {
      floor.largest = &bandwidth;
      largest_ns = needed_ns;
    }
  }
  // The whole trace's bytes include those of its operations.
  double operations_ns = 0;
  for (const auto& [name, needed_ns] : by_operation) operations_ns += name.empty() ? 0 : needed_ns;
  const auto busy_ns = static_cast<double>(working_ns(analysis));
  floor.percent = 100 * std::min(std::max(by_operation[""], operations_ns), busy_ns) / busy_ns;
  return floor;
}

Verdict cpu_verdict(const Analysis& analysis) {
  const Floor memory = floor_of(analysis, false);
  if (memory.largest == nullptr)
    return {"unknown", "no verdict for the CPU: " + memory.text("memory")};
  if (memory.percent >= kBoundPercent) {
    return {"memory", "memory-bound on the CPU: " + memory.text("memory")};
  }
  return {"none", "not memory-bound on the CPU: " + memory.text("memory")};
}

Verdict gpu_verdict(const Analysis& analysis) {
  const IdleCauses& idle = analysis.device.idle_causes;
  const double waiting =
      percent_of(idle.host_ns + idle.launch_ns + idle.turnaround_ns, analysis.device.total_ns);
  const std::string waits =
      fmt::format("the GPU waits for launches {:.0f}% of the time", std::floor(waiting));
  if (waiting >= kBoundPercent) return {"launch", "launch-bound: " + waits};

  const Floor link = floor_of(analysis, true);
  const Floor memory = floor_of(analysis, false);
  const double unexplained =
      percent_of(idle.dependency_ns + idle.unknown_ns, analysis.device.total_ns);
  if (unexplained >= kBoundPercent) {
    return {"none", fmt::format("not launch-, link- or memory-bound: the GPU is idle for other "
                                "reasons {:.0f}% of the time",
                                std::floor(unexplained))};
  }
  if (link.largest == nullptr && memory.largest == nullptr) {
    return {"unknown", "not launch-bound, and no bytes are recorded to say more: " + waits};
  }
  if (link.percent >= std::max(memory.percent, kBoundPercent)) {
    return {"link", fmt::format("link-bound: {}; {}", link.text("host-link"), waits)};
  }
  if (memory.percent >= kBoundPercent) {
    return {"memory", fmt::format("memory-bound: {}; {}", memory.text("memory"), waits)};
  }
  return {"none", fmt::format("not launch-, link- or memory-bound: {}; {}; {}", waits,
                              link.text("host-link"), memory.text("memory"))};
}

}  // namespace

std::vector<AchievedBandwidth> achieved_bandwidths(const Analysis& analysis) {
  const std::vector<NamedTime>& operations =
      ran_on_cpu(analysis) ? analysis.host.operations : analysis.device.operations;
  std::vector<AchievedBandwidth> bandwidths;
  for (const BytesMoved& moved : analysis.facts.moved) {
    if (ran_on_cpu(analysis) && crosses_link(moved)) continue;
    const auto operation = std::ranges::find(operations, moved.operation, &NamedTime::name);
    const std::int64_t time_ns = moved.operation.empty()         ? working_ns(analysis)
                                 : operation != operations.end() ? operation->total_ns
                                                                 : 0;
    if (time_ns > 0) bandwidths.push_back({moved, time_ns});
  }
  return bandwidths;
}

Verdict verdict_of(const Analysis& analysis) {
  if (analysis.facts.is_incomplete()) {
    return {"unknown", "no verdict, as the trace is incomplete: " + loss_text(analysis.facts)};
  }
  if (working_ns(analysis) == 0) {
    return {"unknown",
            ran_on_cpu(analysis)
                ? "no verdict for the CPU: the trace has no operations"
                : "no verdict: the run was on a GPU, but the trace has no device events"};
  }
  return ran_on_cpu(analysis) ? cpu_verdict(analysis) : gpu_verdict(analysis);
}

std::string bandwidth_text(const AchievedBandwidth& bandwidth) {
  const BytesMoved& moved = bandwidth.moved;
  std::string text = fmt::format("{} {:.1f} GB/s", moved.name, bandwidth.gb_per_s());
  if (moved.ceiling_gb_per_s > 0) {
    text += fmt::format(" of {:.1f} {}", moved.ceiling_gb_per_s, moved.ceiling);
  }
  return printable(text);
}

std::string loss_text(const TraceFacts& facts) {
  return fmt::format("records lost {}, launched kernels missing {}", facts.lost_records,
                     facts.missing_kernels);
}

double percent_of(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace embcache::profiling::analysis
