// Results, for people.
#pragma once

#include <ostream>
#include "bench/results/result.h"

namespace embcache::bench {

// Times and traffic, then uvm_cache_stats, then the traces and the failures.
void write_tables(const Report& report, std::ostream& out);

// For --dry-run: each configuration and the memory that it needs.
void write_plan_table(const Report& report, std::ostream& out);

}  // namespace embcache::bench
