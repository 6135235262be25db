#pragma once

#include <span>
#include <string>
#include <string_view>

#include "bench/suites/suite.h"

namespace embcache::bench {

// Throws UsageError for an unknown flag, a missing value or a stray word.
Arguments parse_arguments(const std::string& command, const Parameters& parameters,
                          std::span<const std::string> words);

// The same for a command that also takes files, which may stand anywhere among the flags.
struct FilesAndFlags {
  std::vector<std::string> files;
  Arguments arguments;
};
FilesAndFlags parse_files_and_flags(const std::string& command, const Parameters& parameters,
                                    std::span<const std::string> words);

// Adds --seed and --threads, which every command takes, for one that has no use for them.
Parameters with_idle_flags(Parameters parameters);

// For flags that cannot be swept. Throws UsageError for a list or a range.
Config single_values(const Parameters& parameters, const Arguments& arguments);

void warn_of_repeats(const Arguments& arguments, std::string_view advice, const Warn& warn);

// A command's line in `embcache --help`.
std::string overview_line(std::string_view command, std::string_view summary);

// The usage line and the flags, in two groups.
std::string flags_help(const std::string& command, const std::string& summary,
                       const Parameters& parameters, const Parameters& run_parameters);

std::string help_text(const Suite& suite, const Parameters& run_parameters);

}  // namespace embcache::bench
