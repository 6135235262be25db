#include "bench/nightly/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include "bench/results/result.h"

namespace embcache::bench {
namespace {

constexpr std::size_t kMostForExactTest = 50;

// Twice the mean rank of the value's ties, which is a whole number.
std::int64_t doubled_rank(const std::vector<double>& sorted, double value) {
  const auto [first, end] = std::equal_range(sorted.begin(), sorted.end(), value);
  return (first - sorted.begin()) + (end - sorted.begin()) + 1;
}

// The share of all ways to choose `count` of the ranks whose sum is at least as far from `mean`.
double exact_share(const std::vector<std::int64_t>& ranks, std::size_t count, std::int64_t mean,
                   std::int64_t distance) {
  const std::int64_t total = std::reduce(ranks.begin(), ranks.end());
  std::vector ways(count + 1, std::vector<double>(total + 1));  // By how many, and by their sum.
  ways[0][0] = 1;
  for (const std::int64_t rank : ranks) {
    for (std::size_t chosen = count; chosen > 0; --chosen) {
      for (std::int64_t sum = rank; sum <= total; ++sum)
        ways[chosen][sum] += ways[chosen - 1][sum - rank];
    }
  }
  double as_far = 0;
  for (std::int64_t sum = 0; sum <= total; ++sum) {
    if (std::abs(sum - mean) >= distance) as_far += ways[count][sum];
  }
  return as_far / std::reduce(ways[count].begin(), ways[count].end());
}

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
    std::vector<double> around;
    const std::ptrdiff_t first = values.size() < kShortSeries ? i - 2 : std::max(i - 2, 0L);
    for (std::ptrdiff_t j = first; j < first + 5; ++j) {
      around.push_back(values[std::clamp(j, 0L, last)]);
    }
    const double reach = kOutlierDeviations * deviation;
    const double middle = median_of(around);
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

double mann_whitney_p(std::span<const double> a, std::span<const double> b) {
  std::vector<double> sorted(a.begin(), a.end());
  sorted.insert(sorted.end(), b.begin(), b.end());
  std::ranges::sort(sorted);
  std::vector<std::int64_t> ranks(sorted.size());
  std::ranges::transform(sorted, ranks.begin(),
                         [&](double value) { return doubled_rank(sorted, value); });
  const std::int64_t mean_rank = std::ssize(sorted) + 1;
  const std::int64_t mean = std::ssize(a) * mean_rank;
  std::int64_t sum = 0;
  for (const double value : a) sum += doubled_rank(sorted, value);
  const std::int64_t distance = std::abs(sum - mean);
  if (distance == 0) return 1;
  if (sorted.size() <= kMostForExactTest) return exact_share(ranks, a.size(), mean, distance);

  // The variance of a sum drawn without replacement, which allows for ties.
  double squares = 0;
  for (const std::int64_t rank : ranks) squares += std::pow(rank - mean_rank, 2);
  const auto all = static_cast<double>(sorted.size());
  const double variance = squares * static_cast<double>(a.size() * b.size()) / (all * (all - 1));
  constexpr std::int64_t kContinuity = 1;
  return std::erfc(static_cast<double>(distance - kContinuity) / std::sqrt(2 * variance));
}

std::vector<double> benjamini_hochberg(std::span<const double> p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return p_values[i]; });
  std::vector<double> q_values(p_values.size());
  double lowest = 1;
  for (std::size_t rank = order.size(); rank > 0; --rank) {
    const std::size_t i = order[rank - 1];
    lowest = std::min(lowest,
                      p_values[i] * static_cast<double>(order.size()) / static_cast<double>(rank));
    q_values[i] = lowest;
  }
  return q_values;
}

std::vector<TimeLevel> find_levels(std::span<const double> times, double noise) {
  std::vector<double> logs;
  for (const double time : times) logs.push_back(std::log(time));
  const SeriesNoise series = noise_of(logs, noise);
  std::vector<std::size_t> bounds =
      segment_starts(without_spikes(logs, series.deviation),
                     kStepStandardErrors * kStepStandardErrors * series.variance_of_means);
  bounds.push_back(times.size());

  const auto level_of = [&](std::size_t begin, std::size_t end) -> TimeLevel {
    return {begin, end, median_of({times.begin() + begin, times.begin() + end})};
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
