#include "bench/results/dashboard/trends.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "bench/results/labels.h"
#include "bench/results/parameter_effect.h"
#include "bench/text.h"

namespace embcache::bench {
namespace {

// As `compare` tells machines apart: a GPU's times also depend on its host and its link.
std::string machine_of(const Context& context, const std::string& backend) {
  const auto* link = profiling::find_field<std::string>(context.details, "gpu_link");
  const auto* build = profiling::find_field<std::string>(context.details, "build_type");
  std::vector<std::string> parts = {processor_of(context, backend)};
  if (backend != "cpu" && link != nullptr) parts.push_back(*link);
  if (backend != "cpu") parts.push_back("beside " + context.cpu);
  if (build != nullptr && *build != "Release") parts.push_back(*build + " build");
  return joined(parts);
}

// The one setting whose absence says something.
bool keeps_launch_gaps(const ResultSummary& result) {
  const auto* is_on = profiling::find_field<bool>(result.config->config.fields(), "launch_gaps");
  return is_on != nullptr && *is_on;
}

bool has_time(const ResultSummary& result) { return result.time_us > 0.0; }

void add_to_line(Trend& trend, const TrendPoint& point) {
  const auto line =
      std::find_if(trend.lines.rbegin(), trend.lines.rend(), [&](const TrendLine& known) {
        return setup_difference(*known.points.back().result, *point.result).text.empty();
      });
  (line == trend.lines.rend() ? trend.lines.emplace_back() : *line).points.push_back(point);
}

void fit_levels(TrendLine& line) {
  if (!has_time(*line.points[0].result)) return;
  std::vector<double> times;
  Timing noises;
  for (const TrendPoint& point : line.points) {
    times.push_back(*point.result->time_us);
    noises.samples.push_back(point.result->noise.value_or(0));
  }
  line.levels = find_levels(times, noises.median());
}

}  // namespace

SetupDifference setup_difference(const ResultSummary& before, const ResultSummary& after) {
  std::vector<std::string> parts;
  bool affects_counters = false;
  if (before.config != after.config) {
    const Config& old = before.config->config;
    for (const auto& [name, value] : after.config->config.fields()) {
      const ParameterEffect effect = effect_of_parameter(name, old);
      if (!old.has(name) || effect == ParameterEffect::kNone) continue;
      // As text, since a tool that rewrote the file may have made 1 of 1.0.
      if (old.at(name) == value || plain_text(old.at(name)) == plain_text(value)) continue;
      parts.push_back(fmt::format("{} {} → {}", name, plain_text(old.at(name)), plain_text(value)));
      affects_counters |= effect == ParameterEffect::kTimesAndCounters;
    }
    if (keeps_launch_gaps(before) != keeps_launch_gaps(after) && parts.empty()) {
      parts.emplace_back(keeps_launch_gaps(after) ? "launch gaps counted" : "launch gaps left out");
    }
  }
  if (before.workload_hash != after.workload_hash) {
    parts.emplace_back("another workload");
    affects_counters = true;
  }
  if (has_time(before) != has_time(after)) {
    parts.emplace_back(has_time(after) ? "now timed" : "no longer timed");
  }
  return {joined(parts), affects_counters};
}

std::vector<Trend> trends_of(std::span<const RunSummary> runs) {
  std::vector<Trend> trends;
  std::map<std::string /*machine*/, std::map<std::string /*name*/, std::size_t>> indices;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    std::map<std::string /*backend*/, std::string> machines;
    for (const ResultSummary& result : runs[run].results) {
      std::string& machine = machines[result.backend];
      if (machine.empty()) machine = machine_of(runs[run].context, result.backend);
      const auto [index, is_new] = indices[machine].try_emplace(result.config->name, trends.size());
      if (is_new) trends.push_back({result.config->name, machine});
      Trend& trend = trends[index->second];
      trend.points.push_back({run, &result});
      if (result.error.empty()) add_to_line(trend, trend.points.back());
    }
  }
  for (Trend& trend : trends) std::ranges::for_each(trend.lines, fit_levels);
  return trends;
}

}  // namespace embcache::bench
