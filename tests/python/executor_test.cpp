// The module's CUDA paths, which pytest reaches only on a GPU. The executor faults if the host
// touches device memory, and runs a stream's work only when the host waits for it.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "embcache/detail/cuda_handles.h"
#include "python/src/cached_tables.h"
#include "python/src/select_call.h"
#include "tests/simt/runtime.h"
#include "tests/support/device_array.h"

namespace embcache::testing {
namespace {

class PythonOnExecutor : public ::testing::Test {
 protected:
  using Floats = std::vector<float>;
  static constexpr Device kGpu = {.backend = Backend::kCuda};
  static constexpr python::BatchStamp kStamp = {.value = 1, .follows_writes = true};

  PythonOnExecutor() {
    cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
    owner_.reset(stream_);
  }

  Floats read(const DeviceArray<float>& array) const {
    synchronize(kGpu, stream_);
    return array.read();
  }

  Stream stream_ = nullptr;
  detail::cuda::StreamHandle owner_;
};

TEST_F(PythonOnExecutor, ACacheTrainsAndCountsWithoutWaiting) {
  python::CachedTables cache(
      kGpu, {{4, 1}},
      {.prefetch = {.pipeline_depth = 1},
       .optimizer = {.rule = UpdateRule::kRowwiseAdagrad, .learning_rate = 1},
       .max_indices = 8});
  cache.load(0, Floats{10, 20, 30, 40});
  const DeviceIndices offsets(kGpu, {0, 1, 2}, /*is_int64=*/false);
  const DeviceArray<std::int64_t> indices(kGpu, {3, 1});
  const Batch batch = {{indices.data(), 2}, offsets.view()};
  const DeviceArray<float> output(kGpu, {0, 0});
  const DeviceArray<float> gradient(kGpu, {2, -4});

  const simt::Activity before = simt::activity();
  cache.forward(batch, kStamp, output.span(), stream_);
  cache.prefetch(batch, kStamp, stream_);
  cache.backward(batch, gradient.span(), stream_);
  cache.forward(batch, kStamp, output.span(), stream_);
  EXPECT_EQ(simt::activity().waits, before.waits);
  EXPECT_EQ(simt::activity().allocations, before.allocations);
  EXPECT_EQ(read(output), (Floats{39, 21}));
  EXPECT_EQ(cache.counters_before_last_prefetch(stream_).uvm_cache_stats,
            (UvmCacheStats{1, 2, 2, 2}));
  cache.set_learning_rate(2, stream_);
  Floats momentum(4);
  cache.read_momentum(0, momentum, stream_);
  EXPECT_EQ(momentum, (Floats{0, 16, 0, 4}));

  // The older prefetch's slots must not serve what now lies at its address.
  cache.prefetch(batch, kStamp, stream_);
  synchronize(kGpu, stream_);
  indices.write({0, 3});
  cache.prefetch(batch, kStamp, stream_);
  cache.forward(batch, kStamp, output.span(), stream_);
  EXPECT_EQ(read(output), (Floats{10, 39}));

  cache.flush(stream_);
  cache.reset_cache(stream_);
  cache.lookup(batch, output.span(), stream_);
  EXPECT_EQ(read(output), (Floats{10, 39}));
  EXPECT_EQ(cache.counters(stream_).uvm_cache_stats.num_calls, 4);

  cache.check(batch, stream_);
  indices.write({0, 4});
  EXPECT_THROW(cache.check(batch, stream_), std::out_of_range);
}

TEST_F(PythonOnExecutor, ABatchThatIsRefilledAfterItsPrefetchGivesItsNewRows) {
  python::CachedTables cache(kGpu, {{4, 1}}, {.max_indices = 8});
  cache.load(0, Floats{10, 20, 30, 40});
  const DeviceIndices offsets(kGpu, {0, 1}, /*is_int64=*/false);
  const DeviceArray<std::int64_t> indices(kGpu, {0, 0});
  const Batch batch = {{indices.data(), 1}, offsets.view()};
  const DeviceArray<float> output(kGpu, {0, 0});
  const auto calls_after_refill = [&](python::BatchStamp before, python::BatchStamp after) {
    cache.reset_counters(stream_);
    indices.write({0, 0});
    cache.prefetch(batch, before, stream_);
    synchronize(kGpu, stream_);
    indices.write({2, 0});
    cache.forward(batch, after, output.span().first(1), stream_);
    EXPECT_EQ(read(output)[0], 30);
    return cache.counters(stream_).uvm_cache_stats.num_calls;
  };
  EXPECT_EQ(calls_after_refill({1, true}, {2, true}), 2);
  EXPECT_EQ(calls_after_refill({3, false}, {3, false}), 1);
}

TEST_F(PythonOnExecutor, ASelectIsOneLaunchAndWaitsOnlyForNewAddresses) {
  const DeviceArray<float> inputs(kGpu, {1, 2, 3, 4});
  const DeviceArray<float> outputs(kGpu, {0, 0, 0});
  const DeviceArray<std::int32_t> indices(kGpu, {1, 1, 0});
  python::SelectCall call = {.device = kGpu,
                             .groups = {{inputs.data(), outputs.data(), 2, 2, 1, 1, 1},
                                        {inputs.data() + 2, outputs.data() + 2, 2, 1, 1, 1, 1}},
                             .indices = {{indices.data(), 2}, {indices.data() + 2, 1}},
                             .stream = stream_};
  call.check();
  call.forward();
  const simt::Activity before = simt::activity();
  call.forward();
  EXPECT_EQ(simt::activity().launches, before.launches + 1);
  EXPECT_EQ(simt::activity().waits, before.waits);
  EXPECT_EQ(read(outputs), (Floats{2, 2, 3}));

  indices.write({1, 1, 2});
  EXPECT_THROW(call.check(), std::out_of_range);

  indices.write({1, 1, 0});
  call.groups = {{outputs.data(), inputs.data(), 2, 2, 1, 1, 1},
                 {outputs.data() + 2, inputs.data() + 2, 1, 2, 1, 1, 1}};
  Buffer workspace;
  call.backward([&](std::size_t bytes) {
    workspace = Buffer(kGpu, Placement::kDevice, bytes + 1);
    return workspace.data() + 1;
  });
  EXPECT_EQ(read(inputs), (Floats{0, 4, 3, 0}));
}

}  // namespace
}  // namespace embcache::testing
