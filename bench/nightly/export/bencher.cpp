#include <algorithm>

#include "base/json.h"
#include "bench/nightly/export/formats.h"

namespace embcache::bench {

void write_bencher(const Report& report, std::ostream& out) {
  // Its built-in latency is in nanoseconds.
  const auto latency = [](const Timing& time) -> Json {
    const auto [fastest, slowest] = std::ranges::minmax(time.samples);
    return {{"value", 1e3 * time.median()},
            {"lower_value", 1e3 * fastest},
            {"upper_value", 1e3 * slowest}};
  };
  Json benchmarks = Json::object();
  for (const Result& result : report.results) {
    Json& measures = benchmarks[series_name(result)];
    if (result.time) measures["latency"] = latency(*result.time);
    for (const Stage& stage : result.stages) {
      measures[stage.name + "-latency"] = latency(stage.time);
    }
    if (const auto rate = miss_rate(result)) measures["miss-rate"]["value"] = *rate;
  }
  out << text_of(benchmarks, 2) << '\n';
}

}  // namespace embcache::bench
