// embcache history. `words` are those after "history".
#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

void run_history(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string history_help(std::span<const std::string> words);

std::string history_overview();

}  // namespace embcache::bench
