// Result files. What write_json wrote comes back whole.
#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include "bench/results/result.h"

namespace embcache::bench {

struct ReportFile {
  std::string path;
  Report report;
};

void write_json(const Report& report, std::ostream& out);

// These throw UsageError, naming the file and the place, if it is corrupt or of a newer schema.
Report parse_report(std::string_view text, std::string_view origin);
Report read_report(const std::filesystem::path& file);

// Throws UsageError for a dry run.
void require_results(const Report& report, std::string_view origin);

// Also for a run that was cut short, or one shard of several.
void require_whole(const Report& report, std::string_view origin);

// A trace's path is as the run was given it, and the run's folder may have moved since. So this
// looks beside the result file first, and takes only the very file that the run wrote.
std::optional<std::filesystem::path> find_trace(const Result& result,
                                                const std::filesystem::path& result_file);

}  // namespace embcache::bench
