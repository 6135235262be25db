// Made-up runs, with round figures.
#pragma once

#include <fmt/core.h>

#include <sstream>
#include <string>
#include <vector>

#include "bench/results/result_file.h"
#include "tests/support/scratch_dir.h"

namespace embcache::testing {

inline constexpr const char* kHostileName =
    "=x</script><img src=x onerror=alert(1)>\",'); DROP TABLE runs;--\n/policy:é";

// Its three samples are the time, and 2% either side.
inline bench::Result made_up_result(const std::string& name, double prefetch_us = 40,
                                    double lookup_us = 60, std::int64_t misses = 100) {
  const auto around = [](double time) { return bench::Timing{{time, time * 0.98, time * 1.02}}; };
  bench::Result result = {
      .name = name,
      .backend = "cpu",
      .verified = true,
      .workload = bench::WorkloadSummary{"w1", 20, 1000},
      .time = around(prefetch_us + lookup_us),
      .stages = {{"prefetch", around(prefetch_us)}, {"lookup", around(lookup_us)}},
      .counters = Counters{}};
  result.config.set("weights_precision", std::string("fp16"));
  result.config.set("threads", std::int64_t{2});
  result.counters->traffic.lookups = 1000;
  result.counters->traffic.misses = misses;
  result.counters->traffic.hits = 1000 - misses;
  return result;
}

// Nights count from 0.
inline bench::Report made_up_night(int night, std::vector<bench::Result> results) {
  return {{.version = "0.1.0",
           .git_commit = fmt::format("c{}", night),
           .date = fmt::format("2026-{:02}-{:02}T02:00:00Z", 1 + night / 28, 1 + night % 28),
           .cpu = "Some CPU"},
          std::move(results)};
}

inline std::string save_night(const ScratchDir& dir, const std::string& name,
                              const bench::Report& report) {
  std::ostringstream text;
  bench::write_json(report, text);
  return dir.write(name, text.str());
}

}  // namespace embcache::testing
