#include "bench/nightly/dashboard/changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/text.h"
#include "bench/nightly/counter_changes.h"

namespace embcache::bench {
namespace {

using ChangeKind = TrendChange::Kind;

// Noise may move a step in time by this many runs, from the change in the counters behind it.
constexpr std::size_t kStepSlack = 2;

std::string shift_in_time(double before_us, double after_us) {
  const double larger = std::max(before_us, after_us);
  const double scale = larger >= 1e4 ? 1e3 : 1;
  const int decimals = larger / scale >= 1000 ? 0 : larger / scale >= 10 ? 1 : 2;
  return fmt::format("{:.{}f} → {:.{}f} {}", before_us / scale, decimals, after_us / scale,
                     decimals, scale > 1 ? "ms" : "µs");
}

std::optional<TrendChange> change_in_counts(std::size_t trend, TrendPoint before,
                                            TrendPoint after) {
  if (!before.result->counters || !after.result->counters) return {};
  if (*before.result->counters == *after.result->counters) return {};
  const auto changes = counter_changes(*before.result->counters, *after.result->counters);
  const auto [is_better, is_in_misses] = judgement_of(changes);
  if (!is_in_misses) {
    return TrendChange{.kind = is_better ? ChangeKind::kBetterCounters : ChangeKind::kCounters,
                       .trend = trend,
                       .before = before,
                       .after = after,
                       .causes = {"The counters changed: " + listed_changes(changes)}};
  }
  TrendChange change = {is_better ? ChangeKind::kFewerMisses : ChangeKind::kMoreMisses, trend,
                        before, after};
  const MissCounts was = before.result->counts.value_or(MissCounts{1});
  const MissCounts is = after.result->counts.value_or(MissCounts{1});
  std::string figures = listed_changes(changes);
  if (is_better ? is.rate() < was.rate() : is.rate() > was.rate()) {
    change.miss_ratio = is.rate() / was.rate();
    figures = fmt::format("{:.2f}% → {:.2f}% of lookups ({} → {})", 100 * was.rate(),
                          100 * is.rate(), was.misses, is.misses);
  }
  change.causes = {fmt::format("The cache missed {}: {}", is_better ? "less" : "more", figures)};
  return change;
}

std::map<std::string, Timing> stage_times_in(const TrendLine& line, const TimeLevel& level) {
  std::map<std::string, Timing> stages;
  for (std::size_t i = level.begin; i < level.end; ++i) {
    for (const auto& [name, time] : line.points[i].result->stage_time_us) {
      stages[name].samples.push_back(time);
    }
  }
  return stages;
}

// The stage that moved most, if it explains a fair part of the step.
std::string cause_in_stages(const TrendLine& line, const TimeLevel& from, const TimeLevel& to) {
  const std::map<std::string, Timing> before = stage_times_in(line, from);
  const char* how = to.time > from.time ? "slower" : "faster";
  std::string cause = fmt::format("A batch got {}: {}", how, shift_in_time(from.time, to.time));
  double largest_share = 0.2;
  for (const auto& [name, times] : stage_times_in(line, to)) {
    if (!before.contains(name)) continue;
    const double was = before.at(name).median();
    const double share = (times.median() - was) / (to.time - from.time);
    if (share <= largest_share) continue;
    largest_share = share;
    cause = fmt::format("The {} stage got {}: {}", name, how, shift_in_time(was, times.median()));
  }
  return cause;
}

void add_line_changes(std::size_t trend, const TrendLine& line, std::vector<TrendChange>& changes) {
  std::map<std::size_t /*point*/, TrendChange> found;
  for (std::size_t i = 1; i < line.points.size(); ++i) {
    if (auto change = change_in_counts(trend, line.points[i - 1], line.points[i])) {
      found.emplace(i, *std::move(change));
    }
  }
  for (std::size_t level = 1; level < line.levels.size(); ++level) {
    const TimeLevel& from = line.levels[level - 1];
    const TimeLevel& to = line.levels[level];
    const bool is_slower = to.time > from.time;
    const ChangeKind explanation = is_slower ? ChangeKind::kMoreMisses : ChangeKind::kFewerMisses;
    std::size_t at = to.begin;
    for (const auto& [point, change] : found) {
      const bool is_near = point + kStepSlack >= to.begin && point <= to.begin + kStepSlack;
      const bool is_free = !change.time_ratio && !found.contains(to.begin);
      if (is_near && is_free && change.kind == explanation) at = point;
    }
    const TrendChange step = {.kind = is_slower ? ChangeKind::kSlower : ChangeKind::kFaster,
                              .trend = trend,
                              .before = line.points[at - 1],
                              .after = line.points[at],
                              .is_confirmed = to.begin + kRunsToConfirm <= line.points.size()};
    TrendChange& change = found.emplace(at, step).first->second;
    change.time_ratio = to.time / from.time;
    change.causes.push_back(cause_in_stages(line, from, to));
    if (is_slower && change.kind > ChangeKind::kSlower) {
      change.kind = ChangeKind::kSlower;
      change.is_confirmed = step.is_confirmed;
      std::ranges::reverse(change.causes);
    }
    const std::string& throttling = (is_slower ? change.after : change.before).result->throttling;
    if (!throttling.empty()) change.causes.push_back("The slower run was throttled: " + throttling);
  }
  for (auto& [point, change] : found) changes.push_back(std::move(change));
}

void add_failures(std::size_t index, const Trend& trend, std::vector<TrendChange>& changes) {
  TrendPoint before;
  for (const TrendPoint& point : trend.points) {
    const bool had_failed = before.result != nullptr && !before.result->error.empty();
    const std::string& error = point.result->error;
    if (had_failed == error.empty()) {
      changes.push_back(
          {.kind = had_failed ? ChangeKind::kRecovered : ChangeKind::kFailed,
           .trend = index,
           .before = before,
           .after = point,
           .causes = {had_failed ? "It had failed: " + before.result->error : error}});
    }
    before = point;
  }
}

// Where a line starts that is not the configuration's first. Counters hold across machines.
void add_break(std::size_t index, TrendPoint first, std::span<const Trend> trends,
               std::span<const std::size_t> namesakes, std::vector<TrendChange>& changes) {
  const Trend* source = nullptr;
  TrendPoint before;
  const auto look_in = [&](const Trend& trend) {
    for (const TrendPoint& point : trend.points) {
      if (point.run >= first.run || !point.result->error.empty()) continue;
      if (source == nullptr || point.run > before.run)
        std::tie(source, before) = std::pair(&trend, point);
    }
  };
  look_in(trends[index]);
  const bool is_new_machine = source == nullptr;
  for (const std::size_t other : namesakes) {
    if (is_new_machine) look_in(trends[other]);
  }
  if (source == nullptr) return;

  const SetupDifference setup = setup_difference(before, first);
  std::vector<std::string> parts;
  if (is_new_machine) parts.push_back(source->machine + " → " + trends[index].machine);
  if (!setup.text.empty()) parts.push_back(setup.text);
  changes.push_back({.kind = ChangeKind::kBreak,
                     .trend = index,
                     .before = before,
                     .after = first,
                     .causes = {"Not compared with earlier times: " + joined(parts)}});
  if (setup.affects_counters) return;
  if (auto change = change_in_counts(index, before, first)) changes.push_back(*std::move(change));
}

}  // namespace

std::vector<TrendChange> changes_in(std::span<const Trend> trends) {
  std::map<std::string_view, std::vector<std::size_t>> by_name;
  for (std::size_t i = 0; i < trends.size(); ++i) by_name[trends[i].name].push_back(i);
  std::vector<TrendChange> changes;
  for (std::size_t i = 0; i < trends.size(); ++i) {
    add_failures(i, trends[i], changes);
    for (const TrendLine& line : trends[i].lines) {
      add_break(i, line.points[0], trends, by_name[trends[i].name], changes);
      add_line_changes(i, line, changes);
    }
  }
  std::ranges::stable_sort(changes, {}, [](const TrendChange& change) {
    const double size = std::abs(std::log(change.time_ratio.value_or(1)));
    return std::tuple(-static_cast<std::int64_t>(change.after.run), change.kind, -size);
  });
  return changes;
}

}  // namespace embcache::bench
