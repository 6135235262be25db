#include <gmock/gmock.h>

#include <cmath>
#include <iostream>
#include <random>

#include "bench/nightly/statistics.h"
#include "tests/support/paths.h"

namespace embcache::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::size_t> steps_in(const std::vector<double>& times, double noise = 0) {
  std::vector<std::size_t> steps;
  for (const bench::TimeLevel& level : bench::find_levels(times, noise)) {
    if (level.begin > 0) steps.push_back(level.begin);
  }
  return steps;
}

std::vector<double> flat_stretches(std::initializer_list<std::pair<int, double>> stretches) {
  std::vector<double> times;
  for (const auto& [nights, time] : stretches) times.insert(times.end(), nights, time);
  return times;
}

struct NightlyNoise {
  const char* name;
  double deviation;
  double correlation = 0;  // With the night before.
  double spikes = 0;       // The share of nights that take half as long again.

  std::vector<double> series(int nights, std::mt19937_64& random) const {
    std::normal_distribution<double> normal(0, deviation);
    std::vector<double> times;
    for (double level = normal(random); std::ssize(times) < nights;) {
      times.push_back(std::exp(level) * (std::bernoulli_distribution(spikes)(random) ? 150 : 100));
      level = correlation * level + std::sqrt(1 - correlation * correlation) * normal(random);
    }
    return times;
  }
};

TEST(Levels, StepsAreFoundWhereTheyAre) {
  EXPECT_THAT(steps_in(flat_stretches({{20, 100}, {3, 150}, {20, 90}})), ElementsAre(20, 23));
  EXPECT_THAT(steps_in(flat_stretches({{40, 100}, {1, 110}})), ElementsAre(40));
  EXPECT_THAT(steps_in(flat_stretches({{40, 100}, {2, 90}})), ElementsAre(40));
  EXPECT_THAT(steps_in({100, 130}), ElementsAre(1));
  EXPECT_THAT(steps_in({100, 130, 130, 130}), ElementsAre(1));
}

TEST(Levels, SpikesAndSmallOrNoisyChangesAreNoSteps) {
  EXPECT_THAT(steps_in({100}), IsEmpty());
  EXPECT_THAT(steps_in(flat_stretches({{20, 100}, {2, 300}, {1, 100}})), IsEmpty());
  EXPECT_THAT(steps_in({9, 9, 9, 9, 9, 9, 20, 9, 20, 9, 20, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9}),
              IsEmpty());
  EXPECT_THAT(steps_in(flat_stretches({{1, 300}, {20, 100}})), IsEmpty());
  EXPECT_THAT(steps_in(flat_stretches({{50, 100}, {50, 104}})), IsEmpty());
  EXPECT_THAT(steps_in({100, 130}, /*noise=*/0.2), IsEmpty());
}

// It prints the tables in docs/dashboards.md, which give the command.
TEST(Levels, FalseMarksAreRareAndRealStepsAreFound) {
  const int trials = std::stoi(from_environment("EMBCACHE_STEP_TRIALS", "100"));
  std::mt19937_64 random(7);
  for (const NightlyNoise& noise : {NightlyNoise{"1%", 0.01},
                                    {"3%", 0.03},
                                    {"10%", 0.1},
                                    {"3%, correlated", 0.03, 0.5},
                                    {"3%, spikes", 0.03, 0, 0.03}}) {
    std::cout << noise.name << ": false marks";
    for (const int nights : {10, 30, 365}) {
      int marked = 0;
      for (int i = 0; i < trials; ++i) {
        const std::vector<std::size_t> steps = steps_in(noise.series(nights, random));
        marked += !steps.empty() && steps[0] + bench::kRunsToConfirm <= std::size_t(nights);
      }
      std::cout << ' ' << 100.0 * marked / trials << '%';
      EXPECT_LE(marked, trials / (noise.correlation + noise.spikes > 0 ? 10 : 25)) << nights;
    }
    std::cout << "; found";
    for (const auto& [factor, nights_since] : {std::pair{1.1, 1}, {1.1, 10}, {1.3, 1}, {1.3, 10}}) {
      int found = 0;
      for (int i = 0; i < trials; ++i) {
        std::vector<double> times = noise.series(60 + nights_since, random);
        for (std::size_t night = 60; night < times.size(); ++night) times[night] *= factor;
        found += std::ranges::any_of(steps_in(times), [](auto at) { return at >= 58 && at <= 62; });
      }
      std::cout << ' ' << 100.0 * found / trials << '%';
      if (nights_since == 10 && factor - 1 > 9 * noise.deviation) {
        EXPECT_GE(found, trials * 9 / 10);
      }
    }
    std::cout << '\n';
  }
}

}  // namespace
}  // namespace embcache::testing
