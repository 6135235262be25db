#include "bench/nightly/dashboard/trends.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "bench/nightly/labels.h"
#include "bench/nightly/parameter_effect.h"
#include "bench/results/differences.h"

namespace embcache::bench {
namespace {

// As `compare` tells machines apart: a GPU's times also depend on its host and its link.
std::string machine_of(const Context& context, const std::string& backend) {
  const auto* link = find_field<std::string>(context.details, "gpu_link");
  const auto* build = find_field<std::string>(context.details, "build_type");
  std::vector<std::string> parts = {processor_of(context, backend)};
  if (backend != "cpu" && link != nullptr) parts.push_back(*link);
  if (backend != "cpu") parts.push_back("beside " + context.cpu);
  if (build != nullptr && *build != "Release") parts.push_back(*build + " build");
  return joined(parts);
}

// As text, since a tool that rewrote the file may have made 1 of 1.0.
std::string setting_text(const Config& config, const std::string& name) {
  return config.has(name) ? plain_text(config.at(name)) : "none";
}

bool has_time(const ResultSummary& result) { return result.time_us > 0.0; }

void add_to_line(Trend& trend, const TrendPoint& point) {
  const auto line =
      std::find_if(trend.lines.rbegin(), trend.lines.rend(), [&](const TrendLine& known) {
        return setup_difference(known.points.back(), point).text.empty();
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

SetupDifference setup_difference(const TrendPoint& from, const TrendPoint& to) {
  const ResultSummary& before = *from.result;
  const ResultSummary& after = *to.result;
  const Config& was = before.config->config;
  const Config& is = after.config->config;
  std::vector<std::string> parts;
  bool affects_counters = false;
  const auto add = [&](const std::string& name) {
    const ParameterEffect effect = effect_of_parameter(name, was);
    if (effect == ParameterEffect::kNone || setting_text(was, name) == setting_text(is, name))
      return;
    if (was.has(name) != is.has(name) &&
        !absence_counts(name, build_differences(*from.context, *to.context).empty())) {
      return;
    }
    parts.push_back(
        fmt::format("{} {} → {}", name, setting_text(was, name), setting_text(is, name)));
    affects_counters |= effect == ParameterEffect::kTimesAndCounters;
  };
  if (before.config != after.config && was != is) {
    for (const auto& field : is.fields()) add(field.first);
    for (const auto& field : was.fields()) {
      if (!is.has(field.first)) add(field.first);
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
      trend.points.push_back({run, &result, &runs[run].context});
      if (result.error.empty()) add_to_line(trend, trend.points.back());
    }
  }
  for (Trend& trend : trends) std::ranges::for_each(trend.lines, fit_levels);
  return trends;
}

}  // namespace embcache::bench
