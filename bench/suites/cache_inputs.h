// The requests and the weights, which the configurations of a sweep share.
#pragma once

#include <embcache/cache.h>

#include <optional>
#include <tuple>
#include <utility>

#include "bench/suites/requests.h"
#include "bench/suites/suite.h"
#include "bench/suites/weights.h"

namespace embcache::bench {

// Everything that changes the inputs, slowest first, and how they are timed.
Parameters input_parameters();
Parameter miss_rate_parameter();

class CacheInputs {
 public:
  CacheInputs(const Arguments& arguments, const Warn& warn)
      : requests_(arguments, Requests::GeneratedWarmup::kAsLongAsMeasured, warn) {}

  // Settles the requests and the tables.
  WorkloadShape settle(Config& config);

  // The host and device memory of the inputs, and of the cache if there is one.
  static MemoryNeed bill(const Machine& machine, const Config& config, const WorkloadShape& shape,
                         const TablesOptions& tables, const std::optional<CacheOptions>& cache,
                         std::size_t output_bytes);

  struct Ready {
    const Workload& workload;
    const Weights& weights;
  };
  // Good until the next call. The weights are as they were filled, even if the last user trained.
  Ready get(const Device& device, const TablesOptions& tables,
            const std::optional<CacheOptions>& cache, bool will_train, Result& result);

  // Frees the requests and the weights, which `get` then makes again.
  void release();

 private:
  using WeightsKey = std::tuple<TablesOptions, std::int64_t /*seed*/, int /*threads*/>;

  Requests requests_;
  KeepLast<Config, Workload> with_misses_;
  KeepLast<WeightsKey, Weights> weights_;
  bool are_weights_trained_ = false;
};

}  // namespace embcache::bench
