#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace embcache::profiling {

// Has AMD's TraceLens, if it is on the PATH, write a workbook beside each GPU trace, and lists them
// on `out`. Whatever goes wrong is only a warning.
void run_tracelens(const std::vector<std::string>& traces, bool are_of_gpu, std::ostream& out,
                   const std::function<void(const std::string&)>& warn);

}  // namespace embcache::profiling
