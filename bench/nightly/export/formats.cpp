
#include "bench/nightly/export/formats.h"

#include <array>

namespace embcache::bench {

// Each is a file in this folder.
ExportWriter write_google_benchmark, write_github_action_benchmark, write_bencher, write_pytorch_v3,
    write_results_csv;

bool ExportFormat::can_hold(const Result& result) const {
  if (holds == Holds::kEveryResult) return true;
  if (!failure_of(result).empty()) return false;
  return result.time || (holds == Holds::kMeasures && miss_rate(result));
}

std::span<const ExportFormat> export_formats() {
  using enum ExportFormat::Holds;
  static constexpr auto kFormats = std::to_array<ExportFormat>({
      {"google-benchmark", "gbench", kTimes, write_google_benchmark},
      {"github-action-benchmark", "github", kMeasures, write_github_action_benchmark},
      {"bencher", "bmf", kMeasures, write_bencher},
      {"pytorch-v3", "pytorch", kMeasures, write_pytorch_v3},
      {"csv", "csv", kEveryResult, write_results_csv},
  });
  return kFormats;
}

}  // namespace embcache::bench
