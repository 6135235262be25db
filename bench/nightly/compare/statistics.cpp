#include "bench/nightly/compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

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

}  // namespace embcache::bench
