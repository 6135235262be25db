#include "bench/run/sampler.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace embcache::bench {

double Sampler::wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Sampler::Sampler(int repetitions, const StoppingRule& rule, Clock clock)
    : repetitions_(repetitions), rule_(rule), clock_(std::move(clock)) {}

void Sampler::take_turn(const Gpu* gpu, const std::function<PassTimes()>& pass) {
  const auto watched_pass = [&] {
    PassTimes times = pass();
    if (gpu == nullptr) return times;
    if (const std::optional<std::int64_t> mhz = gpu->nvml().sm_clock_mhz()) {
      of_gpu_.sm_clock_mhz = std::min(*mhz, of_gpu_.sm_clock_mhz.value_or(*mhz));
    }
    if (of_gpu_.throttling.empty()) of_gpu_.throttling = gpu->nvml().throttling();
    return times;
  };
  const double start = clock_();
  const CpuHoldups before = cpu_holdups();
  for (int left = turn_size(); left > 0; --left) passes_.push_back(watched_pass());
  const CpuHoldups after = cpu_holdups();
  seconds_ += clock_() - start;
  if (gpu != nullptr) return;
  const CpuHoldups so_far = holdups_.value_or(CpuHoldups());
  holdups_ = {so_far.waiting_seconds + after.waiting_seconds - before.waiting_seconds,
              so_far.heat_events + after.heat_events - before.heat_events};
}

void Sampler::add_yardstick(const std::map<std::string, double>& times) {
  for (const auto& [name, time] : times) yardstick_[name].samples.push_back(time);
}

Timing Sampler::together() const {
  Timing time;
  for (const PassTimes& pass : passes_) time.samples.push_back(pass.together);
  return time;
}

Quality Sampler::quality() const {
  Quality quality = of_gpu_;
  quality.noise = together().noise();
  if (rule_.noise_target) quality.meets_noise_target = meets_target();
  for (const auto& [name, time] : yardstick_) quality.yardstick_us[name] = time.median();
  if (holdups_) quality.throttling = cpu_throttling(*holdups_, seconds_);
  return quality;
}

int Sampler::turn_size() const {
  const auto done = static_cast<int>(passes_.size());
  const int share = (repetitions_ + kTurns - 1) / kTurns;
  int wanted = std::min(share, repetitions_ - done);
  if (wanted <= 0 && rule_.noise_target && !meets_target()) {
    // Turns grow, since each may cost a set-up.
    wanted = std::min(std::max(share, done / 4), kMaxPassesForTarget - done);
  }
  wanted = std::max(wanted, 0);
  if (!rule_.time_limit_seconds) return wanted;
  if (done == 0) return 1;  // To learn what a pass takes.
  const double affordable = std::ceil((*rule_.time_limit_seconds - seconds_) * done / seconds_);
  return static_cast<int>(std::clamp<double>(affordable, 0, wanted));
}

bool Sampler::meets_target() const {
  const std::optional<double> noise = together().noise();
  return noise && *noise <= *rule_.noise_target;
}

}  // namespace embcache::bench
