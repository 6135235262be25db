// embcache dashboard. `words` are those after "dashboard".
#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

void run_dashboard(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string dashboard_help(std::span<const std::string> words);

std::string dashboard_overview();

}  // namespace embcache::bench
