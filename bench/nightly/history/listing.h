// What `history list` writes.
#pragma once

#include <ostream>
#include <span>

#include "bench/nightly/history/history.h"

namespace embcache::bench {

void write_runs_table(std::span<const ListedRun> runs, std::ostream& out);
void write_runs_json(std::span<const ListedRun> runs, std::ostream& out);

}  // namespace embcache::bench
