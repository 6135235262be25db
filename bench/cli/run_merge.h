#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

// `embcache merge`. False if any configuration had failed, as a plain run would be.
bool run_merge(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string merge_help();
std::string merge_overview();

}  // namespace embcache::bench
