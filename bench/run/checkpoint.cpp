#include "bench/run/checkpoint.h"

#include <filesystem>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "bench/results/differences.h"
#include "bench/results/digest.h"
#include "bench/results/merge.h"
#include "bench/results/result_file.h"

namespace embcache::bench {
namespace {

std::string how_sweeps_differ(const Report& saved, const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    const auto same = std::ranges::find(saved.results, job.result.name, &Result::name);
    if (same == saved.results.end()) continue;
    const std::vector<std::string> differences = field_differences(
        same->config.fields(), job.result.config.fields(), [](auto...) { return true; });
    if (!differences.empty()) return joined(differences);
    break;
  }
  return "its configurations or its request files";
}

void require_same_run(const Report& saved, const Report& report, const std::vector<Job>& jobs,
                      const std::string& path) {
  constexpr const char* kAdvice = "delete it, or name another file, to start again";
  if (const std::string why = why_unmixable(saved.context, report.context); !why.empty()) {
    refuse("--resume: {} is from {}; {}", path, why, kAdvice);
  }
  if (!saved.sweep || saved.sweep->id != report.sweep->id) {
    refuse("--resume: {} is of another sweep, which differs in {}; {}", path,
           how_sweeps_differ(saved, jobs), kAdvice);
  }
  if (saved.sweep->shard != report.sweep->shard || saved.sweep->shards != report.sweep->shards) {
    refuse("--resume: {} is of --shard {}/{}; {}", path, saved.sweep->shard, saved.sweep->shards,
           kAdvice);
  }
}

void protect_unfinished(const std::string& path) {
  std::optional<SweepPart> part;
  try {
    part = read_report(path).sweep;
  } catch (const UsageError&) {
    return;  // Any other file is the user's to overwrite.
  }
  if (!part || part->pending.empty()) return;
  refuse("--json: {} holds an unfinished run; add --resume to go on with it, or delete it", path);
}

}  // namespace

std::string sweep_id(const std::vector<Job>& jobs) {
  std::map<std::string, std::string> digests;
  std::string text;
  for (const Job& job : jobs) {
    Config config = job.result.config;
    if (!job.request_files.empty()) {
      std::vector<std::string> files = job.request_files;
      for (std::string& file : files) {
        if (!digests.contains(file)) digests[file] = digest_of_file(file).value_or(file);
        file = digests[file];
      }
      config.set("requests", files);
    }
    text += digest_of(job.result.name + job.result.backend +
                      text_of(embcache::json_of(config.fields())));
  }
  return digest_of(text);
}

std::optional<SweepPart> take_shard(std::vector<Job>& jobs, const RunSpec& options) {
  std::optional<SweepPart> part;
  if (!options.json.empty() && !options.is_dry)
    part = {sweep_id(jobs), options.shard, options.shards};
  // Dealt like cards, so that a costly end of the sweep does not fall to one shard.
  std::vector<Job> all = std::exchange(jobs, {});
  for (std::size_t i = options.shard - 1; i < all.size(); i += options.shards) {
    jobs.push_back(std::move(all[i]));
  }
  return part;
}

std::vector<bool> restore(const RunSpec& options, std::vector<Job>& jobs, Report& report) {
  std::vector<bool> is_measured(jobs.size());
  std::error_code ignored;
  if (!options.is_resumable() || !std::filesystem::exists(options.json, ignored))
    return is_measured;
  if (!options.resumes) {
    protect_unfinished(options.json);
    return is_measured;
  }
  Report saved = read_report(options.json);
  require_same_run(saved, report, jobs, options.json);
  report.context = common_context(saved.context, report.context);
  std::map<std::string, Result*> results;
  for (Result& result : saved.results) results[result.name] = &result;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const auto found = results.find(jobs[i].result.name);
    // A failure gets another try.
    if (found == results.end() || !found->second->error.empty()) continue;
    Result& result = *found->second;
    if (!find_trace(result, options.json)) {
      result.trace.clear();
      result.tracing.reset();
    }
    // The planned one has its text intact, which JSON may not have.
    if (result.config.is_on("launch_gaps")) jobs[i].result.config.set("launch_gaps", true);
    result.config = std::move(jobs[i].result.config);
    jobs[i].result = std::move(result);
    is_measured[i] = true;
  }
  return is_measured;
}

}  // namespace embcache::bench
