// What merge, export, history and dashboard share: files to read, and one to write.
#pragma once

#include <functional>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "bench/sweep/parameter.h"

namespace embcache::bench {

struct FileWords {
  std::vector<std::string> files;
  Config flags;
};

// -o is --output.
FileWords read_file_words(const std::string& command, const Parameters& parameters,
                          std::span<const std::string> words, std::ostream& log);

// Writes to the file that `flag` names, or for "-" to `out`. Throws UsageError rather than write
// over one of the words' files, or their --db.
void write_named_output(const FileWords& words, const std::string& flag, std::ostream& out,
                        const std::function<void(std::ostream&)>& write);

}  // namespace embcache::bench
