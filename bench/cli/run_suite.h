#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "bench/cli/run_options.h"
#include "bench/suites/suite.h"

namespace embcache::bench {

struct SweepRequest {
  Suite suite;
  Arguments arguments;
  std::string name;  // From a suite file. It goes before each configuration's.
};

// Plans every configuration, refuses what cannot work, runs the rest and reports. Results go to
// `out` and progress to `log`. False if any configuration failed.
bool run_sweeps(const std::vector<SweepRequest>& sweeps, const RunOptions& options,
                std::ostream& out, std::ostream& log, const std::string& suite_file = "");

}  // namespace embcache::bench
