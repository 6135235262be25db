
#include "bench/cli/run_merge.h"

#include "base/error.h"
#include "bench/cli/arguments.h"
#include "bench/cli/file_words.h"
#include "bench/cli/runner.h"
#include "bench/results/merge.h"
#include "bench/results/result_file.h"

namespace embcache::bench {
namespace {

constexpr const char* kMergeSummary = "Join the result files of a sweep's shards";

Parameters merge_parameters() {
  return with_idle_flags(
      {{"json", Kind::kText, "-", "Write the results to this file; - is standard output"}});
}

}  // namespace

bool run_merge(std::span<const std::string> words, std::ostream& out, std::ostream& log) {
  const FileWords given = read_file_words("merge", merge_parameters(), words, log);
  if (given.files.empty()) refuse("merge needs files: embcache merge FILE... --json FILE");
  const Output output = named_output(given, "json", FileKind::kResults, out);
  std::vector<ReportFile> files;
  files.reserve(given.files.size());
  for (const std::string& path : given.files) files.push_back({path, read_report(path)});
  const Report whole = merge(std::move(files));
  output.prepare();
  output.write([&](std::ostream& to) { write_json(whole, to); });

  const Warn warn = warn_on(log);
  warn(fmt::format("merged {} results", whole.results.size()));
  bool has_succeeded = true;
  for (const Result& result : whole.results) {
    if (result.error.empty()) continue;
    warn(fmt::format("{} failed: {}", result.name, result.error));
    has_succeeded = false;
  }
  return has_succeeded;
}

std::string merge_help() {
  return flags_help("merge FILE...", kMergeSummary, {}, merge_parameters()) +
         "\nExample:\n  embcache merge shard-1.json shard-2.json --json results.json\n";
}

std::string merge_overview() { return overview_line("merge", kMergeSummary); }

}  // namespace embcache::bench
