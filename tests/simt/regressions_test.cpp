// From a run to a verdict, with faults planted in the executor. Its events read a clock that each
// launch moves on, so nothing here depends on the machine's speed.
#include <embcache/buffer.h>
#include <gmock/gmock.h>

#include <random>

#include "bench/measure/stream_gate.h"
#include "embcache/detail/dense_work.h"
#include "tests/simt/runtime.h"
#include "tests/support/command.h"

namespace embcache::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kMeasuredBatches = 2;
const std::string kNightly =
    "bench cache --num-tables 1 --num-embeddings 40 --batch-size 2 --embedding-dim 4 --iters 2 "
    "--warmup-batches 1 --policy direct --cache-sets 64 --baseline none --flush-bytes 0 ";

class Regressions : public ::testing::Test {
 protected:
  struct Fault {
    int prefetch_ns = 1000;  // A launch.
    int lookup_ns = 4000;
    bool skips_warm_up = false;
  };

  Regressions() {
    // A pass is the warm-up's prefetch, and then a prefetch and a lookup for each batch.
    const std::int64_t before = simt::activity().launches;
    EXPECT_EQ(Command(kNightly + "--repetitions 1").status, 0);
    pass_launches_ = (simt::activity().launches - before) / 2;
    prefetch_launches_ = (pass_launches_ - kMeasuredBatches) / (kMeasuredBatches + 1);
  }

  ~Regressions() override {
    simt::set_launch_fault(nullptr);
    simt::set_event_clock(nullptr);
  }

  std::string run(const std::string& name, const Fault& fault) {
    simt::set_event_clock([this] { return now_ += std::chrono::nanoseconds(1 + jitter_() % 200); });
    simt::set_launch_fault([=, this, launch = std::int64_t{0}]() mutable {
      const std::int64_t measured = launch++ % pass_launches_ - prefetch_launches_;
      if (measured < 0) return fault.skips_warm_up;
      const bool is_lookup = measured % (prefetch_launches_ + 1) == prefetch_launches_;
      now_ += std::chrono::nanoseconds(is_lookup ? fault.lookup_ns : fault.prefetch_ns);
      return false;
    });
    const Command command(kNightly + "--json", {scratch_ / name});
    EXPECT_EQ(command.status, 0) << command.log;
    return scratch_ / name;
  }

  Json finding(const Fault& fault, int status) {
    const Command command("compare --json -", {run("old.json", {}), run("new.json", fault)});
    EXPECT_EQ(command.status, status) << command.log;
    return Json::parse(command.out).at("comparisons").at(0);
  }

  ScratchDir scratch_;
  std::int64_t pass_launches_;
  std::int64_t prefetch_launches_;
  std::chrono::nanoseconds now_{};
  std::minstd_rand jitter_;
};

TEST_F(Regressions, AnUnchangedBuildPasses) {
  const Json found = finding({}, 0);
  EXPECT_EQ(found["verdict"], "unchanged");
  EXPECT_NE(found["time"]["old_us"], found["time"]["new_us"]);
}

TEST_F(Regressions, APlantedSlowdownIsBlamedOnItsStage) {
  EXPECT_THAT(finding({.lookup_ns = 6000}, 1)["explanation"], HasSubstr("lookup stage got slower"));
  const Json found = finding({.prefetch_ns = 1700}, 1);
  EXPECT_EQ(found["cause"], "time");
  EXPECT_EQ(found["stage"]["name"], "prefetch");
}

TEST_F(Regressions, PlantedMissesAreBlamedOnTheCache) {
  const Json found = finding({.skips_warm_up = true}, 1);
  EXPECT_EQ(found["cause"], "misses");
  EXPECT_EQ(found["time"]["verdict"], "unchanged");
}

TEST(Turns, InterleavedConfigurationsAlternateAndCountAsTheyWouldAlone) {
  std::vector<std::size_t> caches;  // Told apart by the memory that is held at each launch.
  simt::set_launch_fault([&] {
    if (caches.empty() || caches.back() != simt::activity().device_bytes)
      caches.push_back(simt::activity().device_bytes);
    return false;
  });
  const std::string line = kNightly + "--json - --cache-sets 8,64 --repetitions 3 --optimizer sgd";
  const Json together = Command(line).results();
  const std::size_t turns = std::exchange(caches, {}).size();
  const Json apart = Command(line + " --interleave 1").results();
  simt::set_launch_fault(nullptr);
  EXPECT_EQ(turns, 2 * 3);
  EXPECT_EQ(caches.size(), 2);
  for (const int i : {0, 1}) {
    EXPECT_EQ(together[i]["traffic"], apart[i]["traffic"]);
    EXPECT_EQ(together[i]["time_us"]["samples"].size(), 3);
  }
}

TEST(LaunchGaps, EachTimedBatchIsHeldUnlessTheGapsAreWanted) {
  const auto holds = [](const std::string& flags) {
    const std::int64_t before = simt::activity().host_functions;
    EXPECT_THAT(Command(kNightly + "--repetitions 3 " + flags).log,
                ::testing::Not(HasSubstr("held")));
    return simt::activity().host_functions - before;
  };
  EXPECT_EQ(holds(""), 3 * kMeasuredBatches);
  EXPECT_EQ(holds("--launch-gaps"), 0);
}

TEST(LaunchGaps, AGateThatIsNotOpenedGivesUpUntilThatIsNoticed) {
  bench::StreamGate gate(nullptr, std::chrono::milliseconds(1));
  const std::int64_t before = simt::activity().host_functions;
  for (int stall = 0; stall < 2; ++stall) {
    gate.close();
    ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
    gate.open();
  }
  EXPECT_EQ(simt::activity().host_functions - before, 1);
  EXPECT_TRUE(gate.take_failure());
  gate.close();
  gate.open();
  ASSERT_EQ(cudaStreamSynchronize(nullptr), cudaSuccess);
  EXPECT_EQ(simt::activity().host_functions - before, 2);
  EXPECT_FALSE(gate.take_failure());
}

// The wait stands for a launch that blocks on a full queue.
TEST(LaunchGaps, AGateOpensByItselfAtItsDepth) {
  const Buffer counts(kExecutor, Placement::kDevice, sizeof(std::uint32_t));
  bench::StreamGate gate(nullptr, std::chrono::milliseconds(1));
  const auto gives_up_behind = [&](std::int64_t operations) {
    gate.close();
    detail::run_dense_work(kExecutor, counts.as<std::uint32_t>(), nullptr);
    for (std::int64_t i = 1; i < operations; ++i)
      fill_bytes(kExecutor, counts.data(), std::byte{0}, counts.size());
    synchronize(kExecutor);
    gate.open();
    return gate.take_failure();
  };
  EXPECT_FALSE(gives_up_behind(bench::StreamGate::kDepth));
  EXPECT_TRUE(gives_up_behind(bench::StreamGate::kDepth - 1));
}

TEST(LaunchGaps, SynchronousLaunchesAreRecordedInTheResult) {
  simt::set_launch_fault([] { return cudaDeviceSynchronize() != cudaSuccess; });
  const Command command(kNightly + "--json - --repetitions 2");
  simt::set_launch_fault(nullptr);
  EXPECT_THAT(command.log, HasSubstr("could not be held"));
  EXPECT_EQ(command.results()[0]["config"]["launch_gaps"], true);
}

}  // namespace
}  // namespace embcache::testing
