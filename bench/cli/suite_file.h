#pragma once

#include <string>
#include <vector>

#include "bench/cli/run_suite.h"

namespace embcache::bench {

// docs/nightly.md has the format. Throws UsageError naming the file and the place.
std::vector<SweepRequest> read_suite_file(const std::string& path);

}  // namespace embcache::bench
