#include "tests/simt/runtime.h"

#include <gtest/gtest.h>

#include <set>
#include <string>
#include <thread>

#include "tests/simt/executor.h"

namespace {

class Runtime : public ::testing::Test {
 protected:
  Runtime() {
    cudaStreamCreateWithFlags(&first_, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second_, cudaStreamNonBlocking);
    cudaEventCreate(&event_);
  }
  ~Runtime() override {
    cudaStreamDestroy(first_);
    cudaStreamDestroy(second_);
    cudaEventDestroy(event_);
    cudaGetLastError();
  }

  void append(cudaStream_t stream, char letter) {
    simt::enqueue(stream, [this, letter] { log_ += letter; });
  }

  std::set<std::string> orders_seen(bool with_event) {
    std::set<std::string> orders;
    for (int seed = 0; seed < 32; ++seed) {
      simt::seed_schedule(seed);
      log_.clear();
      append(first_, 'a');
      cudaEventRecord(event_, first_);
      if (with_event) cudaStreamWaitEvent(second_, event_, 0);
      append(second_, 'b');
      cudaDeviceSynchronize();
      orders.insert(log_);
    }
    return orders;
  }

  cudaStream_t first_ = nullptr;
  cudaStream_t second_ = nullptr;
  cudaEvent_t event_ = nullptr;
  cudaGraph_t graph_ = nullptr;
  std::string log_;
};

TEST_F(Runtime, WorkWaitsForASynchronisation) {
  append(first_, 'a');
  append(first_, 'b');
  EXPECT_EQ(log_, "");
  cudaStreamSynchronize(first_);
  EXPECT_EQ(log_, "ab");
}

TEST_F(Runtime, OnlyEventsOrderStreams) {
  EXPECT_EQ(orders_seen(false), (std::set<std::string>{"ab", "ba"}));
  EXPECT_EQ(orders_seen(true), (std::set<std::string>{"ab"}));
}

TEST_F(Runtime, AnEventHasNoTimeUntilItsStreamReachesIt) {
  float milliseconds = -1;
  cudaEventRecord(event_, first_);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event_, event_), cudaErrorNotReady);
  cudaEventSynchronize(event_);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event_, event_), cudaSuccess);
  EXPECT_EQ(milliseconds, 0);
}

TEST_F(Runtime, CapturedWorkRunsOncePerReplay) {
  cudaStreamBeginCapture(first_, cudaStreamCaptureModeGlobal);
  append(first_, 'a');
  cudaEventRecord(event_, first_);
  cudaStreamWaitEvent(second_, event_, 0);
  append(second_, 'b');
  cudaEventRecord(event_, second_);
  cudaStreamWaitEvent(first_, event_, 0);
  ASSERT_EQ(cudaStreamEndCapture(first_, &graph_), cudaSuccess);
  cudaGraphLaunch(graph_, first_);
  cudaGraphLaunch(graph_, first_);
  cudaDeviceSynchronize();
  EXPECT_EQ(log_, "abab");
  cudaGraphDestroy(graph_);
}

TEST_F(Runtime, ACaptureRefusesAllocationsWaitsAndLooseStreams) {
  void* memory = nullptr;
  cudaStreamBeginCapture(first_, cudaStreamCaptureModeGlobal);
  EXPECT_EQ(cudaMalloc(&memory, 8), cudaErrorStreamCaptureUnsupported);
  EXPECT_EQ(cudaStreamSynchronize(first_), cudaErrorStreamCaptureUnsupported);
  EXPECT_EQ(cudaStreamEndCapture(first_, &graph_), cudaErrorStreamCaptureInvalidated);

  cudaStreamBeginCapture(first_, cudaStreamCaptureModeGlobal);
  cudaEventRecord(event_, first_);
  cudaStreamWaitEvent(second_, event_, 0);
  append(second_, 'b');
  EXPECT_EQ(cudaStreamEndCapture(first_, &graph_), cudaErrorStreamCaptureUnjoined);
}

TEST_F(Runtime, AFreeOnAnyThreadSpoilsACaptureUnlessThatThreadIsRelaxed) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 8), cudaSuccess);
  const auto capture_beside_free = [&](cudaStreamCaptureMode mode) {
    cudaStreamBeginCapture(first_, cudaStreamCaptureModeGlobal);
    std::thread([&] {
      cudaThreadExchangeStreamCaptureMode(&mode);
      cudaFree(memory);
    }).join();
    return cudaStreamEndCapture(first_, &graph_);
  };
  const std::size_t allocated = simt::activity().device_bytes;
  EXPECT_EQ(capture_beside_free(cudaStreamCaptureModeGlobal), cudaErrorStreamCaptureInvalidated);
  EXPECT_EQ(simt::activity().device_bytes, allocated);
  EXPECT_EQ(capture_beside_free(cudaStreamCaptureModeRelaxed), cudaSuccess);
  EXPECT_EQ(simt::activity().device_bytes, allocated - 8);
  cudaGraphDestroy(graph_);
}

TEST_F(Runtime, RefusesOverrunsAndImpossibleGrids) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 8), cudaSuccess);
  EXPECT_EQ(cudaMemsetAsync(memory, 0, 9, first_), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpyAsync(memory, "123456789", 9, cudaMemcpyDefault, first_),
            cudaErrorInvalidValue);
  EXPECT_EQ(simt::launch(0, 32, first_, [] {}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(simt::launch({1, 65536}, 32, first_, [] {}), cudaErrorInvalidConfiguration);
  cudaFree(memory);
}

}  // namespace
