// The expected counters come from FBGEMM's own kernels (commit 71d6f8b22), except LFU's first five,
// which FBGEMM leaves at zero and which come from the definition.
#include <fstream>
#include <iterator>
#include <sstream>

#include "tests/support/cache_rig.h"
#include "tests/support/paths.h"

namespace embcache::testing {
namespace {

struct Case {
  Policy policy;
  std::int64_t sets;
  UvmCacheStats expected;
};

// After the header, a line is a batch of one sample, with a bag per table.
std::vector<Bags> read_batches(const std::string& name) {
  std::ifstream file(data_dir() + "/" + name);
  std::vector<Bags> batches;
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    Bags& bags = batches.emplace_back();
    std::istringstream cells(line + '\t');
    for (std::string cell; std::getline(cells, cell, '\t');) {
      std::istringstream ids(cell);
      bags.emplace_back().emplace_back(std::istream_iterator<std::int64_t>(ids),
                                       std::istream_iterator<std::int64_t>());
    }
  }
  return batches;
}

class FbgemmCases : public OnTarget {
 protected:
  static void expect_counters(const std::string& file, const std::vector<TableSpec>& tables,
                              const std::vector<Case>& cases) {
    const std::vector<Bags> batches = read_batches(file);
    ASSERT_FALSE(batches.empty()) << "cannot read " << file << " in " << data_dir();
    for (const Case& one : cases) {
      for (const PrefetchAlgorithm algorithm : algorithms_of(device(), one.policy)) {
        CacheRig rig(device(), {.tables = tables},
                     {.policy = one.policy, .sets = one.sets, .prefetch_algorithm = algorithm});
        for (const Bags& bags : batches) rig.expect_batch_matches_model(bags);
        EXPECT_EQ(rig.cache.counters().uvm_cache_stats, one.expected);
      }
    }
  }
};
EMBCACHE_ON_EVERY_TARGET(FbgemmCases);

TEST_P(FbgemmCases, OneSetOverflows) {
  expect_counters("one_set_overflows.tsv", {{1000, 4}},
                  {
                      {Policy::kDirect, 1, {6, 3638, 0, 0, 1, 3536}},
                      {Policy::kLru, 1, {6, 3638, 214, 54, 22, 374}},
                      {Policy::kLfu, 1, {6, 3638, 214, 54, 22, 374}},
                  });
}

TEST_P(FbgemmCases, SkewedThreeTables) {
  expect_counters("skewed_three_tables.tsv", {{900, 4}, {40, 8}, {2500, 3}},
                  {
                      {Policy::kDirect, 3, {40, 7200, 0, 0, 4, 6481}},
                      {Policy::kDirect, 16, {40, 7200, 0, 0, 296, 5146}},
                      {Policy::kLru, 3, {40, 7200, 4121, 2804, 463, 502}},
                      {Policy::kLru, 16, {40, 7200, 4121, 1517, 0, 0}},
                      {Policy::kLfu, 3, {40, 7200, 4121, 2325, 1862, 1908}},
                      {Policy::kLfu, 16, {40, 7200, 4121, 1436, 92, 92}},
                  });
}

TEST_P(FbgemmCases, UniformWithPruned) {
  expect_counters("uniform_with_pruned.tsv", {{700, 4}, {700, 4}},
                  {
                      {Policy::kDirect, 2, {30, 3000, 0, 0, 57, 2609}},
                      {Policy::kDirect, 7, {30, 3000, 0, 0, 196, 2452}},
                      {Policy::kLru, 2, {30, 3000, 2614, 2460, 666, 687}},
                      {Policy::kLru, 7, {30, 3000, 2614, 2161, 0, 0}},
                      {Policy::kLfu, 2, {30, 3000, 2614, 2452, 1817, 1851}},
                      {Policy::kLfu, 7, {30, 3000, 2614, 2185, 807, 815}},
                  });
}

}  // namespace
}  // namespace embcache::testing
