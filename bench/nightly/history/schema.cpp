#include "bench/nightly/history/schema.h"

#include "base/error.h"

namespace embcache::bench {
namespace {

constexpr std::int64_t kHistoryApplicationId = 0x456d6243;  // "EmbC"

// SQLite keeps these comments, and its shell's .schema shows them.
constexpr const char* kHistoryTables = R"(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  digest TEXT NOT NULL UNIQUE,   -- Of the result file's content
  date TEXT NOT NULL,            -- UTC, as 2026-01-31T02:00:00Z
  version TEXT NOT NULL,
  git_commit TEXT NOT NULL,
  cpu TEXT NOT NULL,
  cpu_vectors TEXT NOT NULL,
  gpu TEXT,
  details TEXT NOT NULL,         -- The rest of the context, as JSON
  report_size INTEGER NOT NULL,
  report BLOB NOT NULL           -- The whole result file: sqlar_uncompress(report, report_size)
);
CREATE TABLE configs (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  config TEXT NOT NULL,          -- JSON
  UNIQUE (name, config)
);
CREATE TABLE counters (
  id INTEGER PRIMARY KEY,
  counters TEXT NOT NULL UNIQUE  -- uvm_cache_stats and traffic, as one JSON object
);
CREATE TABLE results (
  run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,     -- In the result file, from 0
  config_id INTEGER NOT NULL REFERENCES configs,
  backend TEXT NOT NULL,
  workload_hash TEXT,
  error TEXT,                    -- With one, all that follows is null
  time_us REAL,                  -- The median
  noise REAL,
  throttling TEXT,
  stage_time_us TEXT,            -- The medians, as JSON
  lookups INTEGER,
  misses INTEGER,
  host_bytes_read INTEGER,
  trace TEXT,                    -- Its path from this file's folder
  trace_hash TEXT,
  counters_id INTEGER REFERENCES counters,
  PRIMARY KEY (run_id, position)
) WITHOUT ROWID;
)";

}  // namespace

bool has_history_schema(const sqlite::Database& database) {
  const std::int64_t application = database.integer("PRAGMA application_id");
  const std::int64_t version = database.integer("PRAGMA user_version");
  if (application == 0 && version == 0 &&
      database.integer("SELECT count(*) FROM sqlite_master") == 0) {
    return false;
  }
  if (application != kHistoryApplicationId || version < 1) {
    refuse("{} is not a history: it is another program's SQLite database", database.name());
  }
  if (version > kHistorySchemaVersion) {
    refuse("{} has schema version {}, but this embcache reads up to {}; upgrade embcache",
           database.name(), version, kHistorySchemaVersion);
  }
  return true;
}

void create_history_schema(const sqlite::Database& database) {
  database.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};",
                               kHistoryTables, kHistoryApplicationId, kHistorySchemaVersion)
                       .c_str());
}

}  // namespace embcache::bench
