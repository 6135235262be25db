#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

// `embcache suite`. False if any configuration failed.
bool run_suite_file(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string suite_file_help();
std::string suite_file_overview();

}  // namespace embcache::bench
