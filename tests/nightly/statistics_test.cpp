#include "bench/nightly/statistics.h"

#include <gmock/gmock.h>

#include <numeric>

namespace embcache::testing {
namespace {

using bench::mann_whitney_p;
using Samples = std::vector<double>;

TEST(MannWhitney, SeparatedSamplesGiveTwoOverTheNumberOfOrders) {
  for (const auto& [count, orders] : {std::pair{3, 20.0}, {5, 252.0}, {10, 184756.0}}) {
    Samples low(count);
    Samples high(count);
    std::iota(low.begin(), low.end(), 0);
    std::iota(high.begin(), high.end(), count);
    EXPECT_DOUBLE_EQ(mann_whitney_p(low, high), 2 / orders);
    EXPECT_DOUBLE_EQ(mann_whitney_p(high, low), 2 / orders);
  }
  EXPECT_EQ(mann_whitney_p(Samples(60, 1), Samples(60, 1)), 1);
}

// The figures are SciPy's: a full permutation test, and mannwhitneyu's two methods.
TEST(MannWhitney, AgreesWithScipyOnTiesAndUnequalSizes) {
  EXPECT_NEAR(mann_whitney_p(Samples{1, 2, 2, 3, 5, 5, 8}, Samples{2, 5, 6, 8, 8, 9}), 0.1118881119,
              1e-9);
  EXPECT_NEAR(mann_whitney_p(Samples{1, 4, 6, 7, 11}, Samples{2, 3, 5, 8, 9, 10, 12, 13}),
              0.4351204351, 1e-9);
  Samples a;
  Samples b;
  for (int i = 0; i < 45; ++i) {
    if (i < 40) a.push_back(i % 17);
    b.push_back(i % 19 + 2);
  }
  EXPECT_NEAR(mann_whitney_p(a, b), 0.0196942704, 1e-9);
}

TEST(BenjaminiHochberg, AQValueIsTheLeastOfThoseFromItsRankOn) {
  EXPECT_THAT(bench::benjamini_hochberg(Samples{0.04, 0.001, 0.03, 0.5, 0.039}),
              ::testing::Pointwise(::testing::DoubleNear(1e-12), {0.05, 0.005, 0.05, 0.5, 0.05}));
}

}  // namespace
}  // namespace embcache::testing
