#include <gmock/gmock.h>

#include <cstring>
#include <map>

#include "bench/run/sampler.h"
#include "tests/support/command.h"

namespace embcache::testing {
namespace {

using bench::Sampler;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Passes of a second each, on a clock of their own, which alternate around 100 us.
class Sampling : public ::testing::Test {
 protected:
  Sampler sample(int repetitions, const bench::StoppingRule& rule, double swing) {
    Sampler sampler(repetitions, rule, [this] { return seconds_; });
    turns_.clear();
    while (!sampler.is_done()) {
      turns_.push_back(0);
      sampler.take_turn(nullptr, [&] {
        ++turns_.back();
        ++seconds_;
        return bench::PassTimes{100 + (swing = -swing)};
      });
    }
    return sampler;
  }

  double seconds_ = 0;
  std::vector<int> turns_;
};

TEST_F(Sampling, RepetitionsAreDealtOverFiveTurns) {
  EXPECT_FALSE(sample(13, {}, 5).quality().meets_noise_target.has_value());
  EXPECT_THAT(turns_, ElementsAre(3, 3, 3, 3, 1));
  EXPECT_FALSE(sample(3, {}, 5).quality().noise.has_value());
}

// The margin is 1.58 x 10 us / sqrt(passes), which is 2 us from 63 passes on.
TEST_F(Sampling, ANoiseTargetAddsPassesUntilItIsMet) {
  const Sampler noisy = sample(10, {.noise_target = 0.02}, 5);
  EXPECT_THAT(noisy.passes().size(),
              ::testing::AllOf(::testing::Ge(57), ::testing::Le(63 * 5 / 4)));
  EXPECT_LE(noisy.quality().noise, 0.02);
  EXPECT_EQ(noisy.quality().meets_noise_target, true);
  EXPECT_EQ(sample(10, {.noise_target = 0.02}, 0.1).passes().size(), 10);
  EXPECT_EQ(sample(10, {.noise_target = 0}, 5).passes().size(), Sampler::kMaxPassesForTarget);
}

TEST_F(Sampling, ATimeLimitEndsEitherAndTheMissIsRecorded) {
  const Sampler cut = sample(10, {.noise_target = 0.02, .time_limit_seconds = 30}, 5);
  EXPECT_EQ(cut.passes().size(), 30);
  EXPECT_EQ(cut.quality().meets_noise_target, false);
  EXPECT_EQ(sample(1000, {.time_limit_seconds = 2.5}, 5).passes().size(), 3);
  EXPECT_EQ(sample(1000, {.time_limit_seconds = 0.1}, 5).passes().size(), 1);
}

TEST(Throttling, ACpuIsThrottledByWaitingOrByHeat) {
  const ScratchDir root;
  root.write("proc/thread-self/schedstat", "7000000000 3000000000 12\n");
  EXPECT_EQ(bench::cpu_throttling(bench::cpu_holdups(root.path()), 10),
            "it waited for a CPU 30% of the time");
  EXPECT_EQ(bench::cpu_throttling(bench::cpu_holdups(root.path()), 100), "");
  root.write("sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count", "2\n");
  EXPECT_THAT(bench::cpu_throttling(bench::cpu_holdups(root.path()), 100), HasSubstr("heat"));
}

// An older NVML, which lacks the newer name for the clock's reasons.
struct StandInNvml {
  static inline unsigned clock_mhz = 0;
  static inline unsigned long long reasons = 0;

  template <typename T>
  static int answer(T* where, T value) {
    *where = value;
    return 0;
  }

  static void* find(const char* name) {
    const auto address = [](auto function) { return reinterpret_cast<void*>(+function); };
    const std::map<std::string, void*> functions = {
        {"nvmlInit_v2", address([] { return 0; })},
        {"nvmlDeviceGetHandleByPciBusId_v2", address([](const char* id, void** device) {
           return std::strcmp(id, "0000:3b:00.0") == 0 ? answer<void*>(device, &reasons) : 6;
         })},
        {"nvmlSystemGetDriverVersion", address([](char* text, unsigned size) {
           return std::snprintf(text, size, "550.54") > 0 ? 0 : 1;
         })},
        {"nvmlDeviceGetMaxClockInfo", address([](void*, int type, unsigned* mhz) {
           return answer(mhz, type == 1 ? 1980U : 2619U);
         })},
        {"nvmlDeviceGetClockInfo",
         address([](void*, int, unsigned* mhz) { return answer(mhz, clock_mhz); })},
        {"nvmlDeviceGetEnforcedPowerLimit", address([](void*, unsigned*) { return 3; })},
        {"nvmlDeviceGetMaxPcieLinkGeneration",
         address([](void*, unsigned* to) { return answer(to, 5U); })},
        {"nvmlDeviceGetCurrPcieLinkWidth",
         address([](void*, unsigned* to) { return answer(to, 16U); })},
        {"nvmlDeviceGetCurrentClocksThrottleReasons",
         address([](void*, unsigned long long* to) { return answer(to, reasons); })}};
    return functions.contains(name) ? functions.at(name) : nullptr;
  }
};

TEST(Throttling, AGpuIsThrottledOnlyIfALimitHoldsItsClockWellDown) {
  const bench::Nvml nvml(StandInNvml::find, "0000:3b:00.0");
  const auto throttling = [&](unsigned long long reasons, unsigned mhz) {
    StandInNvml::reasons = reasons;
    StandInNvml::clock_mhz = mhz;
    return nvml.throttling();
  };
  EXPECT_EQ(throttling(0x04, 1410), "the power cap held the GPU at 1410 of 1980 MHz");
  EXPECT_EQ(throttling(0x48, 900), "heat held the GPU at 900 of 1980 MHz");
  EXPECT_EQ(throttling(0x04, 1950), "");
  EXPECT_EQ(throttling(0x02, 1200), "");
  EXPECT_EQ(nvml.details(), (Fields{{"gpu_driver", std::string("550.54")},
                                    {"gpu_max_sm_clock_mhz", std::int64_t{1980}},
                                    {"gpu_max_memory_clock_mhz", std::int64_t{2619}},
                                    {"gpu_link", std::string("PCIe 5 x16")}}));
  EXPECT_EQ(bench::Nvml(StandInNvml::find, "another").sm_clock_mhz(), std::nullopt);
  EXPECT_THAT(bench::Nvml([](const char*) { return nullptr; }, "").details(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace embcache::testing
