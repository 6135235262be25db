#pragma once

#include <ostream>
#include <vector>

#include "bench/cli/run_options.h"

namespace embcache::bench {

// Measures the jobs, a few at a time in turns, and then traces them, saving the results as it goes.
// `report` comes with its context, and leaves with the results.
void run_schedule(std::vector<Job> jobs, const RunOptions& options, Run& run, Report& report,
                  std::ostream& log);

}  // namespace embcache::bench
