// How many timed passes a configuration gets, and what happened while they ran.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/measure/gpu.h"
#include "bench/measure/host.h"
#include "bench/results/result.h"
#include "bench/spec/run.h"

namespace embcache::bench {

// Microseconds per batch.
struct PassTimes {
  double together = 0;
  std::map<std::string, double> stages;
};

class Sampler {
 public:
  // The repetitions are dealt out over this many turns.
  static constexpr int kTurns = 5;
  static constexpr int kMaxPassesForTarget = 1000;

  using Clock = std::function<double()>;  // Seconds.
  static double wall_seconds();

  Sampler(int repetitions, const StoppingRule& rule, Clock clock = wall_seconds);

  bool is_done() const { return turn_size() == 0; }

  // Runs the next few passes. `gpu` is null on the CPU back end.
  void take_turn(const Gpu* gpu, const std::function<PassTimes()>& pass);

  void add_yardstick(const std::map<std::string, double>& times);

  const std::vector<PassTimes>& passes() const { return passes_; }
  Timing together() const;
  Quality quality() const;

 private:
  int turn_size() const;
  bool meets_target() const;

  int repetitions_;
  StoppingRule rule_;
  Clock clock_;
  std::vector<PassTimes> passes_;
  double seconds_ = 0;
  std::optional<CpuHoldups> holdups_;  // On the CPU back end.
  std::map<std::string, Timing> yardstick_;
  Quality of_gpu_;
};

}  // namespace embcache::bench
