// Runs, kept in an SQLite file. Any number of processes may add and read at once. Everything here
// throws UsageError for a file that is damaged, foreign or of a newer schema, and leaves it alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <vector>
#include "bench/nightly/run_summary.h"

namespace embcache::bench {

struct AddedRun {
  std::int64_t id = 0;
  bool is_new = false;
};

// Stores all of the result files or none, and makes the history if there is none.
std::vector<AddedRun> add_to_history(const std::filesystem::path& history,
                                     std::span<const std::string> result_files);

// By date, oldest first.
std::vector<RunSummary> read_history(const std::filesystem::path& history);

struct ListedRun {
  std::int64_t id = 0;
  Context context;
  std::int64_t results = 0;
  std::int64_t failures = 0;
};

// In the same order, and without reading the results.
std::vector<ListedRun> list_history(const std::filesystem::path& history);

// The result file as it was added. Without an id, that of the last run by date.
std::string stored_report(const std::filesystem::path& history, std::optional<std::int64_t> id);

// For `history list`.
void write_runs_table(std::span<const ListedRun> runs, std::ostream& out);
void write_runs_json(std::span<const ListedRun> runs, std::ostream& out);

}  // namespace embcache::bench
