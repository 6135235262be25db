#include <map>

#include "base/error.h"
#include "base/json.h"
#include "base/output.h"
#include "bench/nightly/history/history.h"
#include "bench/nightly/history/packed_report.h"
#include "bench/nightly/history/schema.h"
#include "bench/results/counter_names.h"

namespace embcache::bench {
namespace {

// Its queries all see the history as it was at one moment.
class HistorySnapshot {
 public:
  explicit HistorySnapshot(const std::filesystem::path& file)
      : database_(file, sqlite::Database::IfMissing::kRefuse) {
    database_.execute("BEGIN");
    is_blank_ = !has_history_schema(database_);
  }

  sqlite::Statement query(const char* sql) const { return {database_, sql}; }

  // Without their results.
  std::vector<RunSummary> runs() const {
    std::vector<RunSummary> runs;
    if (is_blank_) return runs;
    sqlite::Statement row = query(R"(
      SELECT id, version, git_commit, date, cpu, cpu_vectors, gpu, details FROM runs
      ORDER BY date, id)");
    while (row.next()) {
      runs.push_back(
          {row.integer(0),
           {row.text(1), row.text(2), row.text(3), row.text(4), row.text(5),
            row.is_null(6) ? std::nullopt : std::optional(row.text(6)), fields_in(row.text(7))}});
    }
    return runs;
  }

  ResultSummary result_in(const sqlite::Statement& row) {
    ResultSummary result = {.config = config_of(row.integer(0)),
                            .backend = row.text(1),
                            .workload_hash = row.text(2),
                            .error = row.text(3),
                            .throttling = row.text(6),
                            .trace = row.text(11),
                            .trace_hash = row.text(12)};
    if (!row.is_null(4)) result.time_us = row.real(4);
    if (!row.is_null(5)) result.noise = row.real(5);
    if (!row.is_null(7)) {
      const Json stages = parse_json(row.text(7), origin_);
      for (const auto& [name, time] : JsonNode(stages, origin_).members()) {
        result.stage_time_us.emplace_back(name, time.number());
      }
    }
    if (row.integer(8) > 0) result.counts = {row.integer(8), row.integer(9), row.integer(10)};
    if (!row.is_null(13)) result.counters = counters_of(row.integer(13));
    return result;
  }

 private:
  Fields fields_in(const std::string& text) const {
    const Json json = parse_json(text, origin_);
    Fields fields;
    for (const auto& [name, field] : JsonNode(json, origin_).members()) {
      fields.emplace_back(name, field.value());
    }
    return fields;
  }

  std::shared_ptr<const NamedConfig> config_of(std::int64_t id) {
    std::shared_ptr<const NamedConfig>& known = configs_[id];
    if (known) return known;
    sqlite::Statement row = query("SELECT name, config FROM configs WHERE id = ?");
    if (!row.with({id}).next()) refuse("{} is damaged: config {} is gone", database_.name(), id);
    NamedConfig named = {row.text(0)};
    for (auto& [name, value] : fields_in(row.text(1))) named.config.set(name, std::move(value));
    return known = std::make_shared<NamedConfig>(std::move(named));
  }

  std::shared_ptr<const Counters> counters_of(std::int64_t id) {
    std::shared_ptr<const Counters>& known = counters_[id];
    if (known) return known;
    sqlite::Statement row = query("SELECT counters FROM counters WHERE id = ?");
    if (!row.with({id}).next()) refuse("{} is damaged: counters {} are gone", database_.name(), id);
    const Json json = parse_json(row.text(0), origin_);
    const auto count = [node = JsonNode(json, origin_)](const char* name) {
      return node.find(name) ? node.at(name).count() : 0;
    };
    Counters counters;
    for (const auto& [name, member] : kUvmCacheStats)
      counters.uvm_cache_stats.*member = count(name);
    for (const auto& [name, member] : kTraffic) counters.traffic.*member = count(name);
    return known = std::make_shared<Counters>(std::move(counters));
  }

  sqlite::Database database_;
  std::string origin_ = database_.name() + " is damaged: a cell";
  bool is_blank_;
  std::map<std::int64_t, std::shared_ptr<const NamedConfig>> configs_;
  std::map<std::int64_t, std::shared_ptr<const Counters>> counters_;
};

}  // namespace

std::vector<RunSummary> read_history(const std::filesystem::path& history) {
  HistorySnapshot snapshot(history);
  std::vector<RunSummary> runs = snapshot.runs();
  for (RunSummary& run : runs) {
    run.trace_base = resolved_path(history).parent_path();
    sqlite::Statement row = snapshot.query(R"(
      SELECT config_id, backend, workload_hash, error, time_us, noise, throttling, stage_time_us,
             lookups, misses, host_bytes_read, trace, trace_hash, counters_id
      FROM results WHERE run_id = ? ORDER BY position)");
    for (row.with({run.id}); row.next();) run.results.push_back(snapshot.result_in(row));
  }
  return runs;
}

std::vector<ListedRun> list_history(const std::filesystem::path& history) {
  const HistorySnapshot snapshot(history);
  std::vector<ListedRun> listed;
  for (const RunSummary& run : snapshot.runs()) {
    sqlite::Statement counts =
        snapshot.query("SELECT count(*), count(error) FROM results WHERE run_id = ?");
    counts.with({run.id}).next();
    listed.push_back({run.id, run.context, counts.integer(0), counts.integer(1)});
  }
  return listed;
}

std::string stored_report(const std::filesystem::path& history, std::optional<std::int64_t> id) {
  const HistorySnapshot snapshot(history);
  const std::vector<RunSummary> runs = snapshot.runs();
  if (runs.empty()) refuse("{} has no runs", history.string());
  const std::int64_t wanted = id.value_or(runs.back().id);
  sqlite::Statement row = snapshot.query("SELECT report_size, report FROM runs WHERE id = ?");
  if (!row.with({wanted}).next()) {
    refuse("{} has no run {}; 'embcache history list' shows its runs", history.string(), wanted);
  }
  std::optional<std::string> text = unpack_report({row.integer(0), row.text(1)});
  if (!text) refuse("{} is damaged: run {} does not unpack", history.string(), wanted);
  return *std::move(text);
}

}  // namespace embcache::bench
