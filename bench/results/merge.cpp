#include "bench/results/merge.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "bench/results/differences.h"

namespace embcache::bench {
namespace {

using Problems = std::vector<std::string>;
using Shards = std::vector<ReportFile*>;

SweepPart part_of(const ReportFile& file) {
  return file.report.sweep.value_or(SweepPart{.id = file.path});
}

// One list for each way of splitting each sweep, in the order of the files.
std::vector<Shards> by_sweep(std::vector<ReportFile>& files) {
  std::vector<Shards> sweeps;
  std::map<std::pair<std::string, int>, std::size_t> places;
  for (ReportFile& file : files) {
    const SweepPart part = part_of(file);
    const auto [place, is_new] = places.emplace(std::pair(part.id, part.shards), sweeps.size());
    if (is_new) sweeps.emplace_back();
    sweeps[place->second].push_back(&file);
  }
  for (Shards& shards : sweeps) {
    std::ranges::stable_sort(shards, {},
                             [](const ReportFile* file) { return part_of(*file).shard; });
  }
  return sweeps;
}

// "2, 5-7".
std::string missing_from(const Shards& shards, int count) {
  std::vector<std::string> gaps;
  int next = 1;
  const auto reach = [&](int shard) {
    if (shard == next + 1) gaps.push_back(std::to_string(next));
    if (shard > next + 1) gaps.push_back(fmt::format("{}-{}", next, shard - 1));
    next = shard + 1;
  };
  for (const ReportFile* file : shards) reach(part_of(*file).shard);
  reach(count + 1);
  return joined(gaps);
}

void check_shards(const Shards& shards, bool is_only_sweep, Problems& problems) {
  const int count = part_of(*shards[0]).shards;
  if (const std::string missing = missing_from(shards, count); !missing.empty()) {
    problems.push_back(fmt::format(
        "shard {} of {} is missing{}", missing, count,
        is_only_sweep ? ""
                      : fmt::format(" beside {}, whose sweep differs from the other files'",
                                    shards[0]->path)));
  }
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const SweepPart part = part_of(*shards[i]);
    if (i > 0 && part_of(*shards[i - 1]).shard == part.shard) {
      problems.push_back(fmt::format("shard {} of {} is given twice: {} and {}", part.shard, count,
                                     shards[i - 1]->path, shards[i]->path));
    }
    if (!part.pending.empty()) {
      problems.push_back(fmt::format("{} (shard {} of {}) is unfinished; --resume would run {}",
                                     shards[i]->path, part.shard, count,
                                     listed({part.pending.begin(), part.pending.end()})));
    }
  }
}

// The shards have no configuration in common, but these are the same for all, as a rule.
std::string likely_difference(const ReportFile& a, const ReportFile& b) {
  if (a.report.results.empty() || b.report.results.empty()) return "";
  return joined(field_differences(
      a.report.results[0].config.fields(), b.report.results[0].config.fields(),
      [](std::string_view name, bool is_in_both) {
        return is_in_both && (name == "seed" || name == "threads" || name == "repetitions");
      }));
}

// Shards are dealt like cards, so they are picked up the same way.
void gather(const Shards& shards, Report& whole, std::map<std::string, std::string>& sources,
            Problems& problems) {
  std::size_t most = 0;
  for (const ReportFile* file : shards) most = std::max(most, file->report.results.size());
  for (std::size_t i = 0; i < most; ++i) {
    for (ReportFile* file : shards) {
      if (i >= file->report.results.size()) continue;
      Result& result = whole.results.emplace_back(std::move(file->report.results[i]));
      if (const auto trace = find_trace(result, file->path)) result.trace = trace->string();
      const auto [source, is_new] = sources.emplace(result.name, file->path);
      if (is_new) continue;
      problems.push_back(
          fmt::format("{} is given twice: in {} and {}", result.name, source->second, file->path));
    }
  }
}

void refuse_problems(Problems problems) {
  constexpr std::size_t kShown = 20;
  if (problems.empty()) return;
  if (problems.size() > kShown + 1) {
    problems[kShown] = fmt::format("and {} more", problems.size() - kShown);
    problems.resize(kShown + 1);
  }
  refuse("cannot merge:\n  {}", joined(problems, "\n  "));
}

}  // namespace

Context common_context(Context a, const Context& b) {
  a.date = std::min(a.date, b.date);
  std::erase_if(a.details,
                [&](const auto& detail) { return std::ranges::count(b.details, detail) == 0; });
  return a;
}

std::string why_unmixable(const Context& a, const Context& b) {
  const std::vector<std::string> hardware = hardware_differences(a, b, a.gpu || b.gpu);
  if (!hardware.empty()) return "other hardware: " + joined(hardware);
  const std::vector<std::string> build = build_differences(a, b);
  return build.empty() ? "" : "another build: " + joined(build);
}

Report merge(std::vector<ReportFile> files) {
  Problems problems;
  for (const ReportFile& file : files) {
    require_results(file.report, file.path);
    const std::string why = why_unmixable(file.report.context, files.at(0).report.context);
    if (why.empty()) continue;
    problems.push_back(
        fmt::format("{} and {} cannot be mixed, being from {}", file.path, files[0].path, why));
  }
  const std::vector<Shards> sweeps = by_sweep(files);
  for (const Shards& shards : sweeps) check_shards(shards, sweeps.size() == 1, problems);
  for (std::size_t i = 1; i < sweeps.size() && !problems.empty(); ++i) {
    const std::string difference = likely_difference(*sweeps[0][0], *sweeps[i][0]);
    if (difference.empty()) continue;
    problems.push_back(
        fmt::format("{} and {} differ in {}", sweeps[0][0]->path, sweeps[i][0]->path, difference));
  }
  refuse_problems(problems);

  Report whole = {files[0].report.context};
  for (const ReportFile& file : files)
    whole.context = common_context(whole.context, file.report.context);
  if (sweeps.size() == 1 && files[0].report.sweep) whole.sweep = {files[0].report.sweep->id};
  std::map<std::string, std::string> sources;
  for (const Shards& shards : sweeps) gather(shards, whole, sources, problems);
  refuse_problems(problems);
  return whole;
}

}  // namespace embcache::bench
