// What merge, export, history and dashboard share: files to read, and one to write.
#pragma once

#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "base/output.h"
#include "bench/sweep/parameter.h"

namespace embcache::bench {

struct FileWords {
  std::vector<std::string> files;
  Config flags;
};

// -o is --output.
FileWords read_file_words(const std::string& command, const Parameters& parameters,
                          std::span<const std::string> words, std::ostream& log);

// The file that `flag` names, or for "-" `out`. Throws UsageError rather than lose one of the
// words' files, their --db, or a file of another kind.
Output named_output(const FileWords& words, const std::string& flag, FileKind kind,
                    std::ostream& out);

}  // namespace embcache::bench
