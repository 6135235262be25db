// Compiled against the real runtime and against the executor's.
#include <cuda_runtime_api.h>
#include <embcache/group_index_select.h>
#include <embcache/side_stream.h>

#include <functional>
#include <optional>
#include <thread>

#include "tests/support/cache_rig.h"

namespace embcache::testing {
namespace {

class Capture : public OnTarget {
 protected:
  ~Capture() override {
    if (executable_ != nullptr) cudaGraphExecDestroy(executable_);
    if (stream_ != nullptr) cudaStreamDestroy(stream_);
  }

  void capture(const std::function<void(Stream)>& work) {
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), cudaSuccess);
    ASSERT_EQ(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_NO_THROW(work(stream_));
    ASSERT_EQ(cudaStreamEndCapture(stream_, &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&executable_, graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
  }

  void replay() {
    ASSERT_EQ(cudaGraphLaunch(executable_, stream_), cudaSuccess);
    synchronize(device(), stream_);
  }

  void expect_replays_match_model(Policy policy,
                                  PrefetchAlgorithm algorithm = PrefetchAlgorithm::kSortFree) {
    constexpr int kSamples = 4;
    constexpr std::size_t kCapacity = 400;
    CacheRig rig(device(), {.tables = {{200, 8}, {300, 5}}},
                 {.policy = policy, .sets = 2, .prefetch_algorithm = algorithm});
    const DeviceArray<std::int64_t> indices(device(), std::vector<std::int64_t>(kCapacity));
    const DeviceArray<std::int64_t> offsets(device(), std::vector<std::int64_t>(2 * kSamples + 1));
    const DeviceArray<std::int32_t> slots(device(), std::vector<std::int32_t>(kCapacity));
    const DeviceArray<float> output(device(), std::vector<float>(std::size_t{kSamples} * 13));
    const Batch batch = {{indices.data(), kCapacity}, {offsets.data(), offsets.span().size()}};
    const DeviceBatch expected_later(device(), {{{3, 70, 150}}, {{0, 299}}});
    ASSERT_NO_FATAL_FAILURE(capture([&](Stream stream) {
      rig.cache.announce(batch, stream);
      rig.cache.announce(expected_later.view(), stream);
      rig.cache.prefetch(batch, slots.span(), stream);
      rig.cache.lookup(batch, slots.span(), output.span(), stream);
    }));

    std::mt19937_64 random(8);
    for (const int max_bag : {50, 3, 0, 40, 20}) {
      const Bags bags = random_bags(rig.specs(), {.samples = kSamples, .max_bag = max_bag}, random);
      indices.write(FlatBatch(bags).indices);
      offsets.write(FlatBatch(bags).offsets);
      replay();
      std::vector<std::int32_t> live_slots = slots.read();
      live_slots.resize(FlatBatch(bags).indices.size());
      rig.model.announce(bags);
      rig.model.announce({{{3, 70, 150}}, {{0, 299}}});
      EXPECT_EQ(live_slots, rig.model.prefetch(bags));
      EXPECT_EQ(rig.cache.counters(), rig.model.counters());
      EXPECT_EQ(output.read(), rig.filled.pooled(bags));
    }
  }

 private:
  cudaStream_t stream_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, Capture, ::testing::Values(targets().back()),
                         ::testing::PrintToStringParamName());

TEST_P(Capture, DirectReplaysBatchesOfAnySize) { expect_replays_match_model(Policy::kDirect); }
TEST_P(Capture, LruReplaysBatchesOfAnySize) { expect_replays_match_model(Policy::kLru); }
TEST_P(Capture, LfuReplaysBatchesOfAnySize) { expect_replays_match_model(Policy::kLfu); }
TEST_P(Capture, TheSortedPrefetchReplaysBatchesOfAnySize) {
  expect_replays_match_model(Policy::kLru, PrefetchAlgorithm::kSorted);
}
TEST_P(Capture, AdaptiveReplaysBatchesOfAnySize) { expect_replays_match_model(Policy::kAdaptive); }
TEST_P(Capture, LookaheadReplaysBatchesOfAnySize) {
  expect_replays_match_model(Policy::kLookahead);
}

TEST_P(Capture, SurvivesWhatAnyThreadDestroysMeanwhile) {
  const DeviceArray<std::uint8_t> filled(device(), {0});
  std::optional<Tables> tables(std::in_place, device(), TablesOptions{.tables = {{10, 4}}});
  std::optional<Cache> cache(std::in_place, *tables, CacheOptions{.max_indices = 8});
  std::optional<SideStream> side(std::in_place, device());
  ASSERT_NO_FATAL_FAILURE(capture([&](Stream stream) {
    std::thread([&] {
      cache.reset();
      side.reset();
    }).join();
    tables.reset();
    fill_bytes(device(), filled.data(), std::byte{7}, 1, stream);
  }));
  replay();
  EXPECT_EQ(filled.read().at(0), 7);

  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  ASSERT_EQ(cudaThreadExchangeStreamCaptureMode(&mode), cudaSuccess);
  EXPECT_EQ(mode, cudaStreamCaptureModeGlobal);
}

TEST_P(Capture, SelectReplaysNewIndices) {
  const DeviceArray<float> input(device(), {1, 2, 4});
  const DeviceArray<float> selected(device(), {0, 0});
  const DeviceArray<float> gradient(device(), {9, 9, 9});
  const DeviceArray<std::int32_t> indices(device(), {0, 0});
  const std::array gather = {SelectGroup{input.data(), selected.data(), 3, 2, 1, 1, 1}};
  const std::array scatter = {SelectGroup{selected.data(), gradient.data(), 2, 3, 1, 1, 1}};
  const GroupIndexSelect forward(device(), DType::kFp32, gather);
  const GroupIndexSelectBackward backward(device(), DType::kFp32, scatter);
  const Buffer workspace(device(), Placement::kDevice,
                         GroupIndexSelectBackward::workspace_bytes(device(), scatter));
  ASSERT_NO_FATAL_FAILURE(capture([&](Stream stream) {
    forward.run({indices.data(), 2}, stream);
    backward.run({indices.data(), 2}, workspace.as<std::byte>(), stream);
  }));
  indices.write({2, 2});
  replay();
  EXPECT_EQ(gradient.read(), (std::vector<float>{0, 0, 8}));
  indices.write({1, 0});
  replay();
  EXPECT_EQ(gradient.read(), (std::vector<float>{1, 2, 0}));
}

}  // namespace
}  // namespace embcache::testing
