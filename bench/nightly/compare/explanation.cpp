#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "bench/nightly/compare/writers.h"

namespace embcache::bench::compare {
namespace {

std::string about_counters(const Finding& finding, const char* opening) {
  return fmt::format("{}: {}", opening, listed_changes(finding.counters));
}

std::string about_time(const TimeTest& test) {
  const TimeChange time = test.stage.value_or(test.medians);
  return fmt::format("{} got {}: {:.1f} -> {:.1f} us ({:+.1f}%)",
                     test.stage ? "the " + time.name + " stage" : "the whole step",
                     test.verdict == Verdict::kRegression ? "slower" : "faster", time.before_us,
                     time.after_us, 100 * time.change());
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 7> kNames = {
      "regression", "improvement", "inconclusive", "not_compared", "removed", "added", "unchanged"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string explanation(const Finding& finding) {
  const bool is_worse = finding.verdict == Verdict::kRegression;
  std::vector<std::string> parts;
  if (!finding.error.empty()) {
    parts.push_back(
        (finding.verdict == Verdict::kImprovement ? "it no longer fails with: " : "it failed: ") +
        finding.error);
  }
  if (finding.cause == Cause::kMisses) {
    parts.push_back(
        about_counters(finding, is_worse ? "the cache missed more" : "the cache missed less"));
  } else if (finding.cause == Cause::kCounters) {
    parts.push_back(about_counters(finding, "the counters changed"));
  }
  if (finding.time && finding.time->verdict <= Verdict::kImprovement) {
    const bool has_same_counters = finding.has_counters && finding.counters.empty();
    parts.push_back(about_time(*finding.time) +
                    (has_same_counters ? ", with the same counters" : ""));
  }
  if (finding.cause == Cause::kTime && !finding.counters.empty()) {
    parts.push_back(about_counters(finding, "the counters improved"));
  }
  if (finding.time && !finding.time->doubt.empty()) {
    parts.push_back((parts.empty() ? "" : "the time is inconclusive: ") + finding.time->doubt);
  }
  if (!parts.empty() && !finding.suspects.empty()) {
    parts.push_back("also changed: " + joined(finding.suspects));
  }
  if (const auto& grown = finding.traces.grew_most) {
    parts.push_back(fmt::format("in the traces, {} {} grew most: {:.1f} -> {:.1f} us a batch",
                                finding.traces.is_gpu_kernel ? "kernel" : "host operation",
                                grown->name, grown->before_us, grown->after_us));
  }
  if (!finding.traces.problem.empty()) parts.push_back(finding.traces.problem);
  return joined(parts, "; ");
}

}  // namespace embcache::bench::compare
