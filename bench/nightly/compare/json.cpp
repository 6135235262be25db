#include "base/json.h"

#include <array>

#include "bench/nightly/compare/writers.h"

namespace embcache::bench::compare {
namespace {

Json json_of(const TimeChange& time) {
  Json json = {{"old_us", time.before_us}, {"new_us", time.after_us}};
  if (!time.name.empty()) json["name"] = time.name;
  return json;
}

Json json_of(const Finding& finding) {
  constexpr std::array kCauses = {"", "failure", "misses", "counters", "time"};
  Json json = {{"name", finding.name}, {"verdict", name_of(finding.verdict)}};
  const auto add_text = [&](const char* key, const std::string& text) {
    if (!text.empty()) json[key] = text;
  };
  add_text("cause", kCauses.at(static_cast<std::size_t>(finding.cause)));
  add_text("explanation", explanation(finding));
  add_text("refusal", finding.refusal);
  if (finding.has_counters) json["counters"] = Json::object();
  for (const CounterChange& change : finding.counters) {
    json["counters"][change.name] = {{"old", change.before}, {"new", change.after}};
  }
  if (const auto& test = finding.time) {
    json["time"] = json_of(test->medians);
    json["time"].update({{"change", test->medians.change()},
                         {"p_value", test->p_value},
                         {"q_value", test->q_value},
                         {"verdict", name_of(test->verdict)}});
    if (test->stage) json["stage"] = json_of(*test->stage);
  }
  const TraceEvidence& traces = finding.traces;
  if (traces.grew_most)
    json[traces.is_gpu_kernel ? "kernel" : "host_operation"] = json_of(*traces.grew_most);
  add_text("old_trace", traces.old_trace);
  add_text("new_trace", traces.new_trace);
  return json;
}

}  // namespace

void write_json(const Comparison& comparison, std::ostream& out) {
  Json json = {{"schema_version", 1},
               {"old", comparison.before.path},
               {"new", comparison.after.path},
               {"min_effect", comparison.thresholds.min_effect},
               {"false_discovery_rate", comparison.thresholds.false_discovery_rate},
               {"also_changed", comparison.other_changes},
               {"regressions", comparison.count(Verdict::kRegression)},
               {"comparisons", Json::array()}};
  for (const Finding& finding : comparison.findings)
    json["comparisons"].push_back(json_of(finding));
  out << text_of(json, 2) << '\n';
}

}  // namespace embcache::bench::compare
