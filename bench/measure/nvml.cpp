#include "bench/measure/nvml.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <utility>

namespace embcache::bench {
namespace {

// From nvml.h, which not every toolkit installs.
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
using ClockReasons = unsigned long long;
// The most telling first. An idle GPU and a clock that the user locked are not throttled.
constexpr std::array<std::pair<ClockReasons, const char*>, 4> kThrottleReasons = {{
    {0x20 | 0x40, "heat"},
    {0x80, "the power brake"},
    {0x08, "a hardware slowdown"},
    {0x04, "the power cap"},
}};

// A busy GPU touches its power cap all the time, at little cost.
constexpr double kThrottledBelow = 0.9;

}  // namespace

Nvml::Symbols Nvml::installed_library() {
  // Never unloaded, as the driver's libraries do not expect it.
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  return [](const char* name) { return library != nullptr ? dlsym(library, name) : nullptr; };
}

template <typename... Args>
bool Nvml::call(const char* name, Args... arguments) const {
  const auto function = reinterpret_cast<int (*)(Args...)>(symbols_(name));
  return function != nullptr && function(arguments...) == 0;
}

template <typename T, typename... Args>
std::optional<T> Nvml::ask(const char* name, Args... arguments) const {
  T answer = 0;
  if (device_ != nullptr && call(name, device_, arguments..., &answer)) return answer;
  return std::nullopt;
}

// NVML numbers the GPUs in its own order and ignores CUDA_VISIBLE_DEVICES, hence the address.
Nvml::Nvml(Symbols symbols, const std::string& pci_bus_id)
    : symbols_(std::move(symbols)), has_started_(call("nvmlInit_v2")) {
  if (!has_started_ || !call("nvmlDeviceGetHandleByPciBusId_v2", pci_bus_id.c_str(), &device_)) {
    device_ = nullptr;
  }
}

Nvml::~Nvml() {
  if (has_started_) call("nvmlShutdown");
}

Fields Nvml::details() const {
  Fields details;
  std::array<char, 80> driver = {};
  if (has_started_ &&
      call("nvmlSystemGetDriverVersion", driver.data(), static_cast<unsigned>(driver.size()))) {
    details.emplace_back("gpu_driver", std::string(driver.data()));
  }
  const auto add = [&](const char* name, std::optional<unsigned> value, unsigned divisor = 1) {
    if (value) details.emplace_back(name, std::int64_t{*value / divisor});
  };
  add("gpu_max_sm_clock_mhz", ask("nvmlDeviceGetMaxClockInfo", kSmClock));
  add("gpu_max_memory_clock_mhz", ask("nvmlDeviceGetMaxClockInfo", kMemoryClock));
  add("gpu_power_limit_w", ask("nvmlDeviceGetEnforcedPowerLimit"), 1000);
  // The current generation drops whenever the link is idle.
  const auto generation = ask("nvmlDeviceGetMaxPcieLinkGeneration");
  const auto width = ask("nvmlDeviceGetCurrPcieLinkWidth");
  if (generation && width) {
    details.emplace_back("gpu_link", fmt::format("PCIe {} x{}", *generation, *width));
  }
  return details;
}

std::optional<unsigned> Nvml::sm_clock_mhz() const {
  return ask("nvmlDeviceGetClockInfo", kSmClock);
}

std::string Nvml::throttling() const {
  auto reasons = ask<ClockReasons>("nvmlDeviceGetCurrentClocksEventReasons");
  if (!reasons) reasons = ask<ClockReasons>("nvmlDeviceGetCurrentClocksThrottleReasons");
  const auto clock = sm_clock_mhz();
  const auto highest = ask("nvmlDeviceGetMaxClockInfo", kSmClock);
  if (!reasons || !clock || !highest || *clock >= kThrottledBelow * *highest) return "";
  for (const auto& [bits, cause] : kThrottleReasons) {
    if ((*reasons & bits) != 0) {
      return fmt::format("{} held the GPU at {} of {} MHz", cause, *clock, *highest);
    }
  }
  return "";
}

}  // namespace embcache::bench
