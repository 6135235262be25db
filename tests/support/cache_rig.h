#pragma once

#include <embcache/cache.h>

#include <array>
#include <ostream>
#include <random>
#include <vector>

#include "tests/support/cache_model.h"
#include "tests/support/device_array.h"
#include "tests/support/targets.h"

namespace embcache {
std::ostream& operator<<(std::ostream& out, const UvmCacheStats& stats);
std::ostream& operator<<(std::ostream& out, const Counters& counters);
}  // namespace embcache

namespace embcache::testing {

inline constexpr std::array kFloatTypes = {DType::kFp32, DType::kFp16, DType::kBf16};
inline constexpr std::array kPackedTypes = {DType::kFp8, DType::kInt8, DType::kInt4, DType::kInt2};
inline constexpr std::array kFbgemmPolicies = {Policy::kDirect, Policy::kLru, Policy::kLfu};
inline constexpr std::array kStagingPolicies = {Policy::kAdaptive, Policy::kLookahead};
inline constexpr std::array kPolicies = {Policy::kDirect, Policy::kLru, Policy::kLfu,
                                         Policy::kAdaptive, Policy::kLookahead};

// Those that make a difference there, the default first.
std::vector<PrefetchAlgorithm> algorithms_of(const Device& device, Policy policy);

struct BagOptions {
  int samples = 1;
  int max_bag = 1;
  double skew = 2;              // 1 is uniform.
  double invalid_share = 0.05;  // Pruned or past the table.
};
Bags random_bags(const std::vector<TableSpec>& tables, const BagOptions& options,
                 std::mt19937_64& random);

// One table, and one bag of first, first + 1, ...
Bags one_bag(std::int64_t first, std::int64_t count);

struct FlatBatch {
  explicit FlatBatch(const Bags& bags);
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> offsets = {0};
};

struct BatchFormat {
  bool int64_indices = true;
  bool int64_offsets = true;
  int padding = 0;
};

class DeviceBatch {
 public:
  DeviceBatch(const Device& device, const Bags& bags, const BatchFormat& format = {});
  Batch view() const { return {indices_.view(), offsets_.view()}; }

 private:
  DeviceIndices indices_;
  DeviceIndices offsets_;
};

// Tables with random weights, and what a lookup of them must give.
class FilledTables {
 public:
  FilledTables(const Device& device, const TablesOptions& options);

  const Tables& tables() const { return tables_; }
  // As they were filled, widened.
  const std::vector<std::vector<float>>& weights() const { return weights_; }
  std::vector<float> pooled(const Bags& bags) const;
  // Of the right size, and all NaN.
  DeviceArray<float> output_for(const Bags& bags) const;

 private:
  Tables tables_;
  std::vector<std::vector<float>> weights_;
};

// A cache beside the model of it.
class CacheRig {
 public:
  // `max_indices` may be left out.
  CacheRig(const Device& device, const TablesOptions& tables, const CacheOptions& options);

  void announce(const Bags& bags);

  // Prefetches and looks up, and expects the model's slots and counters and the plain sums.
  std::vector<std::int32_t> expect_batch_matches_model(const Bags& bags,
                                                       const BatchFormat& format = {});

  const std::vector<TableSpec>& specs() const { return filled.tables().options().tables; }

  FilledTables filled;
  Cache cache;
  CacheModel model;

 private:
  bool counting_;
};

}  // namespace embcache::testing
