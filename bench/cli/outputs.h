#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "bench/cli/run_options.h"

namespace embcache::bench {

// The files that a run will write. None may land on another, or on an input.
class Outputs {
 public:
  // Protects the request files and the suite file, and claims the file of --json.
  Outputs(const RunOptions& options, const Arguments& arguments,
          const std::string& suite_file = "");

  void protect(const std::string& path, const std::string& owner);

  // Throws UsageError naming `flag` if the path is taken.
  void claim(const std::string& flag, const std::string& path, const std::string& owner);

  // Makes the folders, and throws UsageError for a file that could not be written.
  void prepare() const;

 private:
  RunOptions options_;
  std::map<std::filesystem::path, std::string> owners_;
  std::vector<std::pair<std::string /*flag*/, std::string /*path*/>> claims_;
};

}  // namespace embcache::bench
