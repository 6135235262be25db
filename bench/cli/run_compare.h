#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

// `embcache compare`. False if there is a regression.
bool run_compare(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string compare_help();
std::string compare_overview();

}  // namespace embcache::bench
