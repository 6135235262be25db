// The program's commands, over a log that the caller made. Each returns what --json would write.
#pragma once

#include <string>

#include "python/src/batch_spool.h"

namespace embcache::python {

// These refuse what can be refused before any batch is read.
void check_replay_arguments(const bench::Arguments& arguments);
void check_plan_arguments(const bench::Arguments& arguments);

std::string replay_json(BatchSpool& spool, const bench::Arguments& arguments, const Poll& poll);

// Also writes the page that the argument `html` names.
std::string plan_json(BatchSpool& spool, const bench::Arguments& arguments, const Poll& poll);

std::string trace_analysis_json(const std::string& path);

}  // namespace embcache::python
