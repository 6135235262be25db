#include "base/error.h"
#include "base/json.h"
#include "base/output.h"
#include "base/text.h"
#include "bench/nightly/history/history.h"
#include "bench/nightly/history/packed_report.h"
#include "bench/nightly/history/schema.h"
#include "bench/results/counter_names.h"
#include "bench/results/report_reader.h"

namespace embcache::bench {
namespace {

struct IncomingRun {
  std::string digest;
  PackedReport report;
  RunSummary summary;
};

// In one form, so that dates sort as text.
std::string utc_date(const std::string& date, std::string_view origin) {
  const sqlite::Database calendar;
  sqlite::Statement convert(calendar, R"(
    SELECT strftime('%Y-%m-%dT%H:%M:%SZ', ?1) WHERE ?1 GLOB '[0-9][0-9][0-9][0-9]-*')");
  if (!convert.with({date}).next() || convert.is_null(0)) {
    refuse("{}: context.date is {}, and not a date such as 2026-01-31T02:00:00Z", origin,
           in_quotes(date));
  }
  return convert.text(0);
}

IncomingRun read_incoming_run(const std::string& file) {
  const std::string text = read_json_text(file);
  Report report = parse_report(text, file);
  require_whole(report, file);
  require_measured(report, file);
  report.context.date = utc_date(report.context.date, file);
  return {run_digest(text, file), pack_report(text), summarise_run(report, file)};
}

// Writing to a damaged file could destroy what can still be recovered from it.
void require_intact(const sqlite::Database& database) {
  sqlite::Statement check(database, "PRAGMA quick_check(1)");
  if (check.next() && check.text(0) != "ok") {
    refuse("{} is damaged: {}", database.name(), replaced(check.text(0), '\n', ' '));
  }
}

sqlite::Parameter text_or_null(const std::string& text) {
  return text.empty() ? sqlite::Parameter() : text;
}

class RunWriter {
 public:
  RunWriter(const sqlite::Database& database, std::filesystem::path folder)
      : database_(database),
        folder_(std::move(folder)),
        find_run_(database, "SELECT id FROM runs WHERE digest = ?"),
        add_run_(database, "INSERT INTO runs VALUES (NULL,?,?,?,?,?,?,?,?,?,?)"),
        find_config_(database, "SELECT id FROM configs WHERE name = ? AND config = ?"),
        add_config_(database, "INSERT INTO configs VALUES (NULL,?,?)"),
        find_counters_(database, "SELECT id FROM counters WHERE counters = ?"),
        add_counters_(database, "INSERT INTO counters VALUES (NULL,?)"),
        add_result_(database, "INSERT INTO results VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)") {}

  AddedRun add(const IncomingRun& run) {
    if (find_run_.with({run.digest}).next()) return {find_run_.integer(0), false};
    const Context& context = run.summary.context;
    add_run_
        .with({run.digest, context.date, context.version, context.git_commit, context.cpu,
               context.cpu_vectors, text_or_null(context.gpu.value_or("")),
               text_of(embcache::json_of(context.details)), run.report.size,
               sqlite::Blob{run.report.bytes}})
        .next();
    const std::int64_t id = last_id();
    std::int64_t position = 0;
    for (const ResultSummary& result : run.summary.results) add_result(id, position++, result);
    return {id, true};
  }

 private:
  std::int64_t last_id() const { return database_.integer("SELECT last_insert_rowid()"); }

  std::int64_t id_of(const NamedConfig& config) {
    const std::string json = text_of(embcache::json_of(config.config.fields()));
    if (find_config_.with({config.name, json}).next()) return find_config_.integer(0);
    add_config_.with({config.name, json}).next();
    return last_id();
  }

  std::int64_t id_of(const Counters& counters) {
    Json json;
    for (const auto& [name, member] : kUvmCacheStats) json[name] = counters.uvm_cache_stats.*member;
    for (const auto& [name, member] : kTraffic) json[name] = counters.traffic.*member;
    const std::string text = text_of(json);
    if (find_counters_.with({text}).next()) return find_counters_.integer(0);
    add_counters_.with({text}).next();
    return last_id();
  }

  void add_result(std::int64_t run_id, std::int64_t position, const ResultSummary& result) {
    const sqlite::Parameter null;
    const auto count = [&](std::int64_t MissCounts::*member) {
      return result.counts ? *result.counts.*member : null;
    };
    Json stages;
    for (const auto& [name, time] : result.stage_time_us) stages[name] = time;
    const std::string trace = std::filesystem::path(result.trace).lexically_proximate(folder_);
    add_result_
        .with({run_id, position, id_of(*result.config), result.backend,
               text_or_null(result.workload_hash), text_or_null(result.error),
               result.time_us ? *result.time_us : null, result.noise ? *result.noise : null,
               text_or_null(result.throttling),
               text_or_null(stages.is_null() ? "" : text_of(stages)), count(&MissCounts::lookups),
               count(&MissCounts::misses), count(&MissCounts::host_bytes_read), text_or_null(trace),
               text_or_null(result.trace_hash), result.counters ? id_of(*result.counters) : null})
        .next();
  }

  const sqlite::Database& database_;
  std::filesystem::path folder_;
  sqlite::Statement find_run_;
  sqlite::Statement add_run_;
  sqlite::Statement find_config_;
  sqlite::Statement add_config_;
  sqlite::Statement find_counters_;
  sqlite::Statement add_counters_;
  sqlite::Statement add_result_;
};

}  // namespace

std::vector<AddedRun> add_to_history(const std::filesystem::path& history,
                                     std::span<const std::string> result_files) {
  // First, so that a bad file costs the history nothing, and others wait only for the writing.
  std::vector<IncomingRun> runs;
  for (const std::string& file : result_files) runs.push_back(read_incoming_run(file));

  const std::filesystem::path folder = resolved_path(history).parent_path();
  std::error_code ignored;  // Opening it will say what is wrong.
  std::filesystem::create_directories(folder, ignored);
  const sqlite::Database database(history, sqlite::Database::IfMissing::kCreate);
  // The rollback journal stays, since a write-ahead log does not work on a network file system.
  database.execute("PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE");
  has_history_schema(database) ? require_intact(database) : create_history_schema(database);
  std::vector<AddedRun> added;
  added.reserve(runs.size());
  {
    RunWriter writer(database, folder);
    for (const IncomingRun& run : runs) added.push_back(writer.add(run));
  }
  database.execute("COMMIT");
  return added;
}

}  // namespace embcache::bench
