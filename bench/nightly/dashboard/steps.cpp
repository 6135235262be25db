#include "bench/nightly/dashboard/steps.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/results/result.h"

namespace embcache::bench {
namespace {

constexpr double kSmallestStep = 0.05;
constexpr double kStepStandardErrors = 5;
constexpr double kOutlierDeviations = 2.5;
// What is assumed of a series before it is seen, and how many nights that is worth.
constexpr double kAssumedDeviation = 0.03;
constexpr double kAssumedNights = 4;
constexpr std::size_t kShortSeries = 10;

struct SeriesNoise {
  double deviation;
  double variance_of_means;  // Per point. Correlation between nights raises it.
};

// From differences `lag` apart, of which a step spoils only a few.
double variance_at_lag(const std::vector<double>& values, std::size_t lag) {
  std::vector<double> gaps;
  for (std::size_t i = lag; i < values.size(); ++i) {
    gaps.push_back(std::abs(values[i] - values[i - lag]));
  }
  const auto gap = gaps.begin() + (std::ssize(gaps) - 1) * 2 / 3;
  std::ranges::nth_element(gaps, gap);
  constexpr double kTwoThirdsOfNormal = 0.9674;
  return std::pow(*gap / kTwoThirdsOfNormal, 2) / 2;
}

SeriesNoise noise_of(const std::vector<double>& values, double run_noise) {
  constexpr double kDeviationsInMargin = 1.96;
  const double assumed = std::pow(std::max(kAssumedDeviation, run_noise / kDeviationsInMargin), 2);
  if (values.size() < 4) return {std::sqrt(assumed), assumed};
  const auto nights = static_cast<double>(values.size() - 1);
  const auto variance_at = [&](std::size_t lag) {
    return (nights * variance_at_lag(values, lag) + kAssumedNights * assumed) /
           (nights + kAssumedNights);
  };
  const double near = variance_at(1);
  const double far = std::max(near, variance_at(std::clamp<std::size_t>(values.size() / 12, 1, 5)));
  const double correlation = std::min(1 - near / far, 0.8);
  return {std::sqrt(far), far * (1 + correlation) / (1 - correlation)};
}

// Pulls each value towards the median of the five around it, which keeps steps and loses spikes of
// one or two nights. The last value stays: it may be a step's first. So may a short series' second.
std::vector<double> without_spikes(const std::vector<double>& values, double deviation) {
  const std::ptrdiff_t last = std::ssize(values) - 1;
  std::vector<double> kept;
  for (std::ptrdiff_t i = 0; i <= last; ++i) {
    Timing around;
    const std::ptrdiff_t first = values.size() < kShortSeries ? i - 2 : std::max(i - 2, 0L);
    for (std::ptrdiff_t j = first; j < first + 5; ++j) {
      around.samples.push_back(values[std::clamp(j, 0L, last)]);
    }
    const double reach = kOutlierDeviations * deviation;
    const double middle = around.median();
    kept.push_back(std::clamp(values[i], middle - reach, middle + reach));
  }
  return kept;
}

// Optimal partitioning: the least squared error, plus `penalty` a segment. Returns their starts.
std::vector<std::size_t> segment_starts(const std::vector<double>& values, double penalty) {
  std::vector<double> sums = {0};
  for (const double value : values) sums.push_back(sums.back() + value - values[0]);
  // The sum of squares is the same for every partition, so it is left out.
  std::vector<double> costs(sums.size(), std::numeric_limits<double>::infinity());
  std::vector<std::size_t> previous(sums.size());
  costs[0] = 0;
  for (std::size_t end = 1; end < sums.size(); ++end) {
    for (std::size_t begin = 0; begin < end; ++begin) {
      const double sum = sums[end] - sums[begin];
      const double cost = costs[begin] + penalty - sum * sum / static_cast<double>(end - begin);
      if (cost >= costs[end]) continue;
      costs[end] = cost;
      previous[end] = begin;
    }
  }
  std::vector<std::size_t> starts;
  for (std::size_t end = values.size(); end > 0; end = previous[end]) {
    starts.insert(starts.begin(), previous[end]);
  }
  return starts;
}

}  // namespace

std::vector<TimeLevel> find_levels(std::span<const double> times, double noise) {
  std::vector<double> logs;
  for (const double time : times) logs.push_back(std::log(time));
  const SeriesNoise series = noise_of(logs, noise);
  std::vector<std::size_t> bounds =
      segment_starts(without_spikes(logs, series.deviation),
                     kStepStandardErrors * kStepStandardErrors * series.variance_of_means);
  bounds.push_back(times.size());

  const auto level_of = [&](std::size_t begin, std::size_t end) -> TimeLevel {
    return {begin, end, Timing{{times.begin() + begin, times.begin() + end}}.median()};
  };
  std::vector<TimeLevel> levels;
  for (std::size_t i = 1; i < bounds.size(); ++i) {
    levels.push_back(level_of(bounds[i - 1], bounds[i]));
  }
  // Steps too small to matter go, the smallest first. So do those that spikes in a cluster leave.
  const auto step_before = [&](std::size_t i) {
    const double step = std::log(levels[i].time / levels[i - 1].time);
    const bool turns_back =
        i + 1 < levels.size() && step * (levels[i + 1].time - levels[i].time) < 0;
    return turns_back && levels[i].end - levels[i].begin < kRunsToConfirm ? 0 : std::abs(step);
  };
  while (levels.size() > 1) {
    std::size_t least = 1;
    for (std::size_t i = 2; i < levels.size(); ++i) {
      if (step_before(i) < step_before(least)) least = i;
    }
    if (step_before(least) >= std::log1p(kSmallestStep)) break;
    levels[least - 1] = level_of(levels[least - 1].begin, levels[least].end);
    levels.erase(levels.begin() + least);
  }
  return levels;
}

}  // namespace embcache::bench
