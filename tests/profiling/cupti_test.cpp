// The tracer over hand-filled buffers.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <utility>

#include "profiling/record/device_tracks.h"
#include "profiling/record/kineto_writer.h"
#include "profiling/record/missing_kernels.h"
#include "profiling/record/scope.h"
#include "tests/profiling/fake_cupti.h"

namespace embcache::profiling {
namespace {

using namespace embcache::testing;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;

void emit_call(CUpti_CallbackId call, std::uint32_t correlation) {
  emit(CUpti_ActivityAPI{CUPTI_ACTIVITY_KIND_RUNTIME, call, 100, 150, 40, 41, correlation, 0});
}

const Fields kH100 = {{"id", 1L},
                      {"name", "hand-filled records"},
                      {"computeMajor", 9L},
                      {"computeMinor", 0L},
                      {"maxThreadsPerBlock", 1024L},
                      {"maxThreadsPerMultiprocessor", 2048L},
                      {"regsPerBlock", 65536L},
                      {"regsPerMultiprocessor", 65536L},
                      {"warpSize", 32L},
                      {"sharedMemPerBlock", 49152L},
                      {"sharedMemPerMultiprocessor", 233472L},
                      {"sharedMemPerBlockOptin", 232448L},
                      {"reservedSharedMemPerBlock", 1024L},
                      {"numSms", 132L}};

auto has(const char* name, Value value) { return Contains(Pair(name, std::move(value))); }

class Cupti : public ::testing::Test {
 protected:
  Cupti() { driver = {}; }

  static Trace trace_of(void (*work)(), std::optional<int> unified_memory_device = std::nullopt) {
    const std::unique_ptr<DeviceTracer> tracer = open_cupti();
    Recorder recorder({tracer.get(), {kH100}, unified_memory_device});
    work();
    return recorder.finish();
  }
};

TEST_F(Cupti, AKernelIsJoinedToItsLaunchAndItsOperation) {
  const Trace trace = trace_of([] {
    auto kernel = on_stream_7<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 5, 200, 260);
    kernel.name = "_Z6gatherIfEvPT_";
    kernel.gridX = 9, kernel.gridY = 2, kernel.gridZ = 1;
    kernel.registersPerThread = 40;
    emit(kernel);
    emit_call(CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020, 4);
    emit(CUpti_ActivityExternalCorrelation{CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                           CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 77, 5, 0});
    emit_call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000, 5);
  });
  ASSERT_EQ(trace.events.size(), 2);
  const Event& kernel = trace.events[0];
  EXPECT_EQ(kernel.name, "void gather<float>(float*)");
  EXPECT_EQ(kernel.start.row, (Row{1, 7}));
  EXPECT_EQ(kernel.duration_ns, 60);
  EXPECT_THAT(kernel.args, has("stream", 7L));
  EXPECT_THAT(kernel.args, has("grid", std::vector<std::int64_t>{9, 2, 1}));
  EXPECT_THAT(kernel.args, has("registers per thread", 40L));
  EXPECT_THAT(kernel.args, has("External id", 77L));
  const Event& call = trace.events[1];
  EXPECT_EQ(call.name, "cudaLaunchKernel");
  EXPECT_EQ(call.start.row, (Row{40, 41}));
  EXPECT_EQ(call.args, (Fields{{"cbid", 214L}, {"correlation", 5L}, {"External id", 77L}}));
  ASSERT_EQ(trace.flows.size(), 1);
  EXPECT_EQ(trace.flows[0].from.time_ns, 100);
  EXPECT_EQ(trace.flows[0].to.at(0).time_ns, 200);
  EXPECT_EQ(trace.processes.at(1).label, "GPU 1");
  EXPECT_EQ(trace.lost_records, 0);
}

TEST_F(Cupti, CopiesAndMemsetsHaveKinetosNames) {
  const Trace trace = trace_of([] {
    auto copy = on_stream_7<CopyRecord>(CUPTI_ACTIVITY_KIND_MEMCPY, 1, 100, 200);
    copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    copy.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
    copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    copy.bytes = 2500;
    emit(copy);
    auto memset = on_stream_7<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, 2, 300, 300);
    memset.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    emit(memset);
  });
  ASSERT_EQ(trace.events.size(), 2);
  EXPECT_EQ(trace.events[0].name, "Memcpy HtoD (Pinned -> Device)");
  EXPECT_THAT(trace.events[0].args, has("memory bandwidth (GB/s)", 25.0));
  EXPECT_EQ(trace.events[1].name, "Memset (Device)");
  EXPECT_THAT(trace.events[1].args, Not(Contains(::testing::Key("memory bandwidth (GB/s)"))));
}

TEST_F(Cupti, LossIsCountedAndNothingIsInvented) {
  const Trace trace = trace_of([] {
    emit(on_stream_7<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 1, 0, 0));
    driver.dropped = 3;
  });
  EXPECT_THAT(trace.events, ::testing::IsEmpty());
  EXPECT_EQ(trace.lost_records, 4);
}

TEST_F(Cupti, OccupancyIsWhatTheRegistersSharedMemoryAndGridAllow) {
  const Trace trace = trace_of([] {
    // Blocks of 128 threads. A multiprocessor holds 16 at most.
    for (const auto& [blocks, registers, shared] :
         {std::array{13200, 32, 0}, {13200, 64, 0}, {13200, 32, 100'000}, {528, 32, 0}}) {
      auto kernel = on_stream_7<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 1, 200, 260);
      kernel.gridX = blocks / 2, kernel.gridY = 2, kernel.gridZ = 1;
      kernel.blockX = 128, kernel.blockY = 1, kernel.blockZ = 1;
      kernel.registersPerThread = registers;
      kernel.dynamicSharedMemory = shared;
      emit(kernel);
    }
  });
  std::vector<std::int64_t> percents;
  for (const Event& event : trace.events)
    percents.push_back(*find_field<std::int64_t>(event.args, "est. achieved occupancy %"));
  EXPECT_THAT(percents, ElementsAre(100, 50, 13, 25));
  EXPECT_THAT(trace.events[3].args, has("blocks per SM", 4.0));
  EXPECT_THAT(trace.events[3].args, has("warps per SM", 16.0));
}

TEST_F(Cupti, UnifiedMemoryHasRowsOfItsOwnAndIsAskedForOnlyWhenUsed) {
  const auto fault_and_migrate = [] {
    for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
                            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT}) {
      if (!driver.enabled.contains(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)) return;
      emit(UnifiedMemoryRecord{CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, kind, 4096, 100, 170,
                               0xBEEF000});
    }
  };
  EXPECT_THAT(trace_of(fault_and_migrate).events, ::testing::IsEmpty());

  const Trace trace = trace_of(fault_and_migrate, 1);
  ASSERT_EQ(trace.events.size(), 3);
  EXPECT_EQ(trace.events[0].args, (Fields{{"faults", 4096L}, {"address", "0xbeef000"}}));
  EXPECT_THAT(trace.events[1].args, has("bytes", 4096L));
  EXPECT_EQ(trace.events[1].duration_ns, 70);
  EXPECT_THAT(trace.events[2].args, has("faults", 1L));
  EXPECT_EQ(trace.events[2].duration_ns, 0);
  EXPECT_EQ(trace.resources.at(2).name, "unified memory (Migration HtoD)");
  EXPECT_EQ(trace.resources.at(2).row(), trace.events[1].start.row);
  EXPECT_TRUE(driver.enabled.empty() && driver.unified_memory_counters.at(0).deviceId == 1);

  driver.unified_memory_status = CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
  EXPECT_THAT(trace_of(fault_and_migrate, 1).metadata,
              has("embcache_unified_memory_counters", false));
}

// Three pipelined batches, 100 us apart, launched one by one or as replays of a graph. In each,
// from its start and in us, with ends 0.25 later than shown:
//   stream 8: fill 30-50 (prefetch)
//   stream 7: gather 40-60 (lookup), copy 70-75 (backward), update 80-90 (backward)
class Batches : public Cupti {
 protected:
  struct Node {
    const char* operation;
    const char* kernel;  // Null for a copy.
    std::uint32_t stream;
    std::uint64_t start_us;
    std::uint64_t end_us;
  };
  static constexpr std::array<Node, 4> kNodes = {{{"prefetch", "_ZN3own4fillEv", 8, 30, 50},
                                                  {"lookup", "_ZN3own6gatherEv", 7, 40, 60},
                                                  {"backward", nullptr, 7, 70, 75},
                                                  {"backward", "_Z6updatev", 7, 80, 90}}};
  static constexpr std::uint64_t kEpochNs = 1'800'000'000'000'000'000;

  void capture() const {
    for (std::size_t node = 0; node < kNodes.size(); ++node) {
      const Scope scope(nullptr, kNodes[node].operation);
      make_graph_node(100 + node);
    }
    for (std::size_t node = 0; node < kNodes.size(); ++node)
      make_graph_node(200 + node, 100 + node);
  }

  Trace record(bool replays) {
    Recorder recorder({tracer_.get(), {kH100}});
    for (std::uint64_t batch = 0; batch < 3; ++batch) {
      const std::uint64_t start_ns = driver.now_ns = kEpochNs + batch * 100'000;
      const std::string name = "batch " + std::to_string(batch);
      const Scope whole(&recorder, name.c_str(), Recorder::Kind::kAnnotation);
      if (replays) call(recorder, "graph", CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
      for (std::size_t node = 0; node < kNodes.size(); ++node) {
        if (!replays) {
          call(recorder, kNodes[node].operation,
               kNodes[node].kernel != nullptr ? CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000
                                              : CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020);
        }
        if (!drops_(batch, node)) run(node, start_ns, replays);
      }
      driver.now_ns += 1000;
    }
    return recorder.finish();
  }

  static std::vector<std::string> ranges_on(const Trace& trace, std::int64_t stream) {
    std::map<std::int64_t, std::string> by_start;
    for (const Event& event : trace.events) {
      if (event.category != "gpu_user_annotation" || event.start.row.tid != stream) continue;
      by_start[event.start.time_ns] = event.name + " " + std::to_string(event.duration_ns);
    }
    std::vector<std::string> ranges;
    ranges.reserve(by_start.size());
    for (const auto& [start, range] : by_start) ranges.push_back(range);
    return ranges;
  }

  std::unique_ptr<DeviceTracer> tracer_ = open_cupti();
  std::function<bool(std::uint64_t batch, std::size_t node)> drops_ = [](auto, auto) {
    return false;
  };

 private:
  void call(Recorder& recorder, const char* operation, CUpti_CallbackId id) {
    driver.now_ns += 1000;
    const Scope scope(&recorder, operation);
    driver.now_ns += 1000;
    make_call(id, ++correlation_, 3000);
    driver.now_ns += 1000;
  }

  void run(std::size_t node, std::uint64_t batch_ns, bool is_replay) const {
    const auto fill_in = [&](auto record, CUpti_ActivityKind kind) {
      record =
          on_stream_7<decltype(record)>(kind, correlation_, batch_ns + 1000 * kNodes[node].start_us,
                                        batch_ns + 1000 * kNodes[node].end_us + 250);
      record.streamId = kNodes[node].stream;
      record.graphId = is_replay ? 5 : 0;
      record.graphNodeId = is_replay ? 200 + node : 0;
      return record;
    };
    if (kNodes[node].kernel == nullptr) {
      CopyRecord copy = fill_in(CopyRecord(), CUPTI_ACTIVITY_KIND_MEMCPY);
      copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
      copy.srcKind = copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
      copy.bytes = 1 << 20;
      return emit(copy);
    }
    KernelRecord kernel = fill_in(KernelRecord(), CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    kernel.name = kNodes[node].kernel;
    kernel.gridX = kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
    kernel.blockX = 128;
    emit(kernel);
  }

  std::uint32_t correlation_ = 0;
};

TEST_F(Batches, StreamsAreLabelledWithTheirRolesAndShowEachBatch) {
  const Trace trace = record(/*replays=*/false);
  ASSERT_EQ(trace.resources.size(), 3);
  EXPECT_THAT(trace.resources[0].name, ::testing::EndsWith(" (main)"));
  EXPECT_EQ(trace.resources[1].name, "stream 7 (compute)");
  EXPECT_EQ(trace.resources[2].name, "stream 8 (prefetch)");
  EXPECT_EQ(trace.resources[2].kind, Resource::Kind::kCudaStream);
  EXPECT_THAT(ranges_on(trace, 8), ElementsAre("batch 0 20254", "batch 1 20254", "batch 2 20254"));
  EXPECT_EQ(annotation_starts(trace).at("batch 1").time_ns, kEpochNs + 130'000 - 2);
}

// The graph is captured before any tracing, and then traced twice.
TEST_F(Batches, EveryNodeIsUnderItsOwnReplayAndItsCapturedOperation) {
  capture();
  for (int window = 0; window < 2; ++window) {
    const Trace trace = record(/*replays=*/true);
    EXPECT_THAT(ranges_on(trace, 7),
                ElementsAre("batch 0 50254", "lookup 20252", "backward 20252", "batch 1 50254",
                            "lookup 20252", "backward 20252", "batch 2 50254", "lookup 20252",
                            "backward 20252"));
    EXPECT_EQ(trace.resources.at(2).name, "stream 8 (prefetch)");
    ASSERT_EQ(trace.flows.size(), 3);
    for (const Flow& replay : trace.flows) EXPECT_EQ(replay.to.size(), kNodes.size());
  }
}

TEST_F(Batches, AnEarlierGraphsNodesAreForgottenAndItsWorkIsStillTraced) {
  capture();
  record(/*replays=*/true);
  {
    const Scope scope(nullptr, "lookup");
    make_graph_node(300);
  }
  const Trace trace = record(/*replays=*/true);
  EXPECT_THAT(ranges_on(trace, 7), ElementsAre("batch 0 50254", "batch 1 50254", "batch 2 50254"));
  EXPECT_EQ(trace.flows.at(0).to.size(), kNodes.size());
}

TEST_F(Batches, AKernelThatVanishesIsCounted) {
  for (const bool replays : {false, true}) {
    const auto missing = [&] { return count_missing_kernels(record(replays), 6, "own::"); };
    drops_ = [](auto, auto) { return false; };
    EXPECT_EQ(missing(), 0);
    // One that the program cannot count, such as CUB's.
    drops_ = [](auto batch, auto node) { return batch == 1 && node == 3; };
    EXPECT_EQ(missing(), 1);
    // From every replay alike, which only the program's own count shows.
    drops_ = [](auto, auto node) { return node == 1; };
    EXPECT_EQ(missing(), 3);
  }
}

// For hta_test.py.
TEST_F(Batches, AreWrittenOut) {
  capture();
  for (const bool replays : {false, true}) {
    Trace trace = record(replays);
    for (const auto& [name, start] : annotation_starts(trace)) {
      trace.samples.push_back({"misses", {{start.row.pid, 0}, start.time_ns}, {{"lookups", 7L}}});
    }
    std::ostringstream text;
    write_kineto(trace, text);
    EXPECT_THAT(text.str(), HasSubstr(replays ? "cudaGraphLaunch" : "cudaLaunchKernel"));
    if (const char* folder = std::getenv("EMBCACHE_SAMPLE_TRACES")) {
      std::ofstream(std::string(folder) + (replays ? "/graph.json" : "/plain.json")) << text.str();
    }
  }
}

TEST_F(Cupti, AllTracesShareOneSessionWhichEndsWithTheTracer) {
  {
    const std::unique_ptr<DeviceTracer> tracer = open_cupti();
    EXPECT_TRUE(driver.uses_system_thread_ids);
    for (int trace = 0; trace < 3; ++trace) Recorder({tracer.get()}).finish();
    EXPECT_THAT(driver.enabled, Contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    emit_call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1);
  }
  EXPECT_EQ(driver.sessions, 1);
  EXPECT_TRUE(driver.enabled.empty() && driver.buffer.empty() && !driver.is_subscribed);
}

TEST_F(Cupti, TheWarmUpAndTheFirstBufferComeBeforeATrace) {
  const std::unique_ptr<DeviceTracer> tracer = open_cupti();
  for (int round = 0; round < 2; ++round) {
    emit(on_stream_7<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 1, 10, 20));
    driver.dropped = 3;
    Recorder recorder({tracer.get()});
    const int requests = driver.buffer_requests;
    emit(on_stream_7<KernelRecord>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 2, 200, 260));
    EXPECT_EQ(driver.buffer_requests, requests);
    const Trace trace = recorder.finish();
    ASSERT_EQ(trace.events.size(), 1);
    EXPECT_EQ(trace.events[0].start.time_ns, 200);
    EXPECT_EQ(trace.lost_records, 0);
  }
}

TEST_F(Cupti, AFailureToOpenSaysWhyAndLeavesNothingOn) {
  driver.subscribe_status = CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  EXPECT_THAT(open_cupti, ThrowsMessage<std::runtime_error>(HasSubstr("another profiler")));
  EXPECT_EQ(driver.request, nullptr);

  driver = {.unsupported = CUPTI_ACTIVITY_KIND_RUNTIME};
  EXPECT_THAT(open_cupti, ThrowsMessage<std::runtime_error>(HasSubstr("NOT_COMPATIBLE")));
  EXPECT_TRUE(driver.enabled.empty() && !driver.is_subscribed);
}

}  // namespace
}  // namespace embcache::profiling
