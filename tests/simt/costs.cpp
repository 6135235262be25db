// Runs each operation's real kernels on the executor, and prints what would cost time on a GPU as
// JSON. scripts/kernel-costs holds that to its ceilings.
#include <embcache/cache.h>
#include <embcache/group_index_select.h>
#include <embcache/optimizer.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"
#include "tests/simt/traffic.h"
#include "tests/support/device_array.h"

namespace embcache::testing {
namespace {

// FBGEMM's default width, bags and load factor, with fewer tables, rows and samples.
constexpr int kDim = 128;
constexpr int kBag = 20;
constexpr double kLoadFactor = 0.2;
constexpr int kTables = 4;
constexpr int kRows = 10'000;
constexpr int kSamples = 128;
constexpr int kDefaultIndices = kTables * kSamples * kBag;

constexpr int kHotTerms = 100'000;
constexpr int kH100Multiprocessors = 132;

using Indices = std::vector<std::int64_t>;

// Zipf(`alpha`) over kRows. At zero it is uniform.
Indices draw_indices(int count, double alpha, std::mt19937_64& random) {
  std::vector<double> odds;
  for (int rank = 1; rank <= kRows; ++rank) odds.push_back(std::pow(rank, -alpha));
  std::discrete_distribution<int> rank(odds.begin(), odds.end());
  Indices indices(count);
  for (std::int64_t& index : indices) index = rank(random);
  return indices;
}

// One row has kHotTerms of them, and a quarter as many more are uniform over the other rows.
Indices hot_row_indices(std::mt19937_64& random) {
  Indices indices = draw_indices(kHotTerms / 4, 0, random);
  std::ranges::replace(indices, 0, 1);
  indices.resize(indices.size() + kHotTerms, 0);
  std::ranges::shuffle(indices, random);
  return indices;
}

Indices bag_offsets(std::int64_t indices) {
  Indices offsets;
  for (std::int64_t offset = 0; offset <= indices; offset += kBag) offsets.push_back(offset);
  return offsets;
}

// With room for what a step reads and writes beside it.
struct CostedBatch {
  explicit CostedBatch(const Indices& values)
      : size(std::ssize(values)),
        indices(kExecutor, values, true),
        offsets(kExecutor, bag_offsets(size), true),
        slots(kExecutor, std::vector<std::int32_t>(size)),
        pooled(kExecutor, std::vector<float>(size / kBag * kDim)) {}

  Batch view() const { return {indices.view(), offsets.view()}; }

  std::int64_t size;
  DeviceIndices indices;
  DeviceIndices offsets;
  DeviceArray<std::int32_t> slots;
  DeviceArray<float> pooled;
};

Tables make_tables(int count, DType dtype, int dim = kDim) {
  return {kExecutor, {.tables = std::vector<TableSpec>(count, {kRows, dim}), .dtype = dtype}};
}

Cache make_cache(const Tables& tables, CacheOptions options, std::int64_t max_indices) {
  options.sets = sets_for_load_factor(tables.options(), options.policy, kLoadFactor);
  options.max_indices = max_indices;
  return {tables, options};
}

class CostSurvey {
 public:
  nlohmann::ordered_json run() {
    const std::array<std::pair<std::string, CacheOptions>, 7> caches = {{
        {"direct", {.policy = Policy::kDirect}},
        {"lru", {.policy = Policy::kLru}},
        {"lfu", {.policy = Policy::kLfu}},
        {"adaptive", {.policy = Policy::kAdaptive}},
        {"lookahead", {.policy = Policy::kLookahead, .lookahead = 1}},
        {"lru_sorted", {.policy = Policy::kLru, .prefetch_algorithm = PrefetchAlgorithm::kSorted}},
        {"lfu_sorted", {.policy = Policy::kLfu, .prefetch_algorithm = PrefetchAlgorithm::kSorted}},
    }};
    for (const auto& [name, options] : caches) prefetch(name, options);
    for (const auto& [name, options] : std::span(caches).first(5))
      prefetch_hot_row(name + "_hot_row", options);
    write_back("write_back", kDim);
    write_back("write_back_unaligned", kDim - 4);
    for (const auto& [name, dtype] : {std::pair("fp32", DType::kFp32),
                                      {"fp16", DType::kFp16},
                                      {"fp8", DType::kFp8},
                                      {"int8", DType::kInt8},
                                      {"int4", DType::kInt4},
                                      {"int2", DType::kInt2}}) {
      lookup(std::string("lookup_") + name, dtype);
    }
    backward("backward", kTables, skewed_);
    backward("backward_hot_row", 1, hot_);
    select("", CostedBatch(draw_indices(kDefaultIndices, 0, random_)));
    select("_hot_row", hot_);
    return costs_;
  }

 private:
  void measure(const std::string& name, std::int64_t indices, const std::function<void()>& work) {
    // So that no figure depends on what ran before.
    synchronize(kExecutor);
    simt::seed_schedule(1);
    const std::int64_t before = simt::activity().stream_operations();
    std::int64_t loads = 0;
    std::int64_t atomics = 0;
    std::int64_t sectors = 0;
    std::int64_t host_writes = 0;
    for (const simt::LaunchTraffic& launch : simt::traffic_of(work)) {
      loads = std::max(loads, launch.longest_thread_loads);
      for (const auto& [word, on_word] : launch.atomics) atomics = std::max(atomics, on_word.total);
      sectors += launch.device_sectors;
      host_writes += launch.host_sector_writes;
    }
    const auto per_index = [&](std::int64_t count) {
      return std::round(100 * static_cast<double>(count) / static_cast<double>(indices)) / 100;
    };
    costs_["stream_operations"][name] = simt::activity().stream_operations() - before;
    costs_["longest_thread_loads"][name] = loads;
    costs_["atomics_on_one_address"][name] = atomics;
    costs_["sectors_per_index"][name] = per_index(sectors);
    if (name.starts_with("write_back"))
      costs_["host_sector_writes_per_index"][name] = per_index(host_writes);
  }

  // Into a cache that uniform batches have filled, with the next batch's announcement.
  void prefetch(const std::string& name, const CacheOptions& options) {
    Cache cache = make_cache(make_tables(kTables, DType::kFp32), options, kDefaultIndices);
    const auto step = [&](const CostedBatch& batch, const CostedBatch& next) {
      cache.announce(next.view());
      cache.prefetch(batch.view(), batch.slots.span());
    };
    cache.announce(uniform_[0].view());
    step(uniform_[0], uniform_[1]);
    step(uniform_[1], skewed_before_);
    step(skewed_before_, skewed_);
    measure(name, skewed_.size, [&] { step(skewed_, uniform_[0]); });
  }

  // The row misses in the first batch and hits in the second. The worse of each figure is kept.
  void prefetch_hot_row(const std::string& name, const CacheOptions& options) {
    Cache cache = make_cache(make_tables(1, DType::kFp32), options, hot_.size);
    const auto step = [&] {
      cache.announce(hot_.view());
      cache.prefetch(hot_.view(), hot_.slots.span());
    };
    cache.announce(hot_.view());
    measure(name, hot_.size, step);
    const nlohmann::ordered_json missing = costs_;
    measure(name, hot_.size, step);
    for (const auto& [key, figures] : missing.items()) {
      if (figures.contains(name)) costs_[key][name] = std::max(costs_[key][name], figures[name]);
    }
  }

  // A prefetch that evicts updated rows of fp16.
  void write_back(const std::string& name, int dim) {
    const Tables tables = make_tables(kTables, DType::kFp16, dim);
    Cache cache = make_cache(tables, {.write_back = WriteBack::kNearest}, kDefaultIndices);
    Optimizer optimizer(tables, {.max_indices = kDefaultIndices});
    cache.prefetch(uniform_[0].view(), uniform_[0].slots.span());
    optimizer.backward(cache, uniform_[0].view(), uniform_[0].pooled.span());
    measure(name, uniform_[1].size,
            [&] { cache.prefetch(uniform_[1].view(), uniform_[1].slots.span()); });
  }

  void lookup(const std::string& name, DType dtype) {
    Cache cache = make_cache(make_tables(kTables, dtype), {}, kDefaultIndices);
    cache.prefetch(skewed_.view(), skewed_.slots.span());
    measure(name, skewed_.size,
            [&] { cache.lookup(skewed_.view(), skewed_.slots.span(), skewed_.pooled.span()); });
  }

  void backward(const std::string& name, int table_count, const CostedBatch& batch) {
    const Tables tables = make_tables(table_count, DType::kFp32);
    Cache cache = make_cache(tables, {.write_back = WriteBack::kNearest}, batch.size);
    Optimizer optimizer(tables, {.rule = UpdateRule::kRowwiseAdagrad, .max_indices = batch.size});
    cache.prefetch(batch.view(), batch.slots.span());
    measure(name, batch.size,
            [&] { optimizer.backward(cache, batch.view(), batch.pooled.span()); });
  }

  void select(const std::string& suffix, const CostedBatch& batch) {
    const Buffer table(kExecutor, Placement::kDevice, sizeof(float) * kRows * kDim);
    const Buffer selected(kExecutor, Placement::kDevice, sizeof(float) * batch.size * kDim);
    const std::array gather = {
        SelectGroup{table.data(), selected.data(), kRows, batch.size, kDim, kDim, kDim}};
    const std::array scatter = {
        SelectGroup{selected.data(), table.data(), batch.size, kRows, kDim, kDim, kDim}};
    const GroupIndexSelect forward(kExecutor, DType::kFp32, gather);
    const GroupIndexSelectBackward backward(kExecutor, DType::kFp32, scatter);
    const Buffer workspace(kExecutor, Placement::kDevice,
                           GroupIndexSelectBackward::workspace_bytes(kExecutor, scatter));
    measure("select_forward" + suffix, batch.size, [&] { forward.run(batch.indices.view()); });
    measure("select_backward" + suffix, batch.size,
            [&] { backward.run(batch.indices.view(), workspace.as<std::byte>()); });
  }

  std::mt19937_64 random_{1};
  std::array<CostedBatch, 2> uniform_ = {CostedBatch(draw_indices(kDefaultIndices, 0, random_)),
                                         CostedBatch(draw_indices(kDefaultIndices, 0, random_))};
  CostedBatch skewed_before_{draw_indices(kDefaultIndices, 1.15, random_)};
  CostedBatch skewed_{draw_indices(kDefaultIndices, 1.15, random_)};
  CostedBatch hot_{hot_row_indices(random_)};
  nlohmann::ordered_json costs_;
};

}  // namespace
}  // namespace embcache::testing

int main() try {
  if (!simt::can_count_traffic())
    throw std::runtime_error("only a build by GCC without sanitizers counts memory traffic");
  simt::set_multiprocessors(embcache::testing::kH100Multiprocessors);
  std::cout << embcache::testing::CostSurvey().run() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
