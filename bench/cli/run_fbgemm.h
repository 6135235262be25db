// `embcache fbgemm SUBCOMMAND ...`. The words start at the subcommand.
#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

// The subcommand's flags or, if the words name none, the subcommands.
std::string fbgemm_overview();
std::string fbgemm_help(std::span<const std::string> words);

// Plans every phase, and then runs them into one report. False if any failed.
bool run_fbgemm(std::span<const std::string> words, std::ostream& out, std::ostream& log);

}  // namespace embcache::bench
