// The history's tables. docs/dashboards.md describes them, and the rule for changing them.
#pragma once

#include "bench/nightly/history/sqlite.h"

namespace embcache::bench {

inline constexpr int kHistorySchemaVersion = 1;

// False for a database with nothing in it, such as a killed first writer leaves. Throws UsageError
// for another program's, and for one of a newer schema. Call it inside a transaction.
bool has_history_schema(const sqlite::Database& database);

void create_history_schema(const sqlite::Database& database);

}  // namespace embcache::bench
