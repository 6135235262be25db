#pragma once

#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "bench/cli/cli.h"
#include "tests/support/scratch_dir.h"

namespace embcache::testing {

using Json = nlohmann::json;

inline std::vector<std::string> words_of(const std::string& line) {
  std::vector<std::string> words;
  std::istringstream in(line);
  for (std::string word; in >> word;) words.push_back(word);
  return words;
}

// One run of the program. `line` is split at spaces; `more` are further words, as they are.
struct Command {
  explicit Command(const std::string& line, const std::vector<std::string>& more = {}) {
    std::vector<std::string> words = words_of(line);
    words.insert(words.end(), more.begin(), more.end());
    std::ostringstream out_stream;
    std::ostringstream log_stream;
    status = bench::run_cli(words, out_stream, log_stream);
    out = out_stream.str();
    log = log_stream.str();
  }

  // For a run with "--json -".
  Json results() const {
    if (out.empty()) throw std::runtime_error(log);
    return Json::parse(out).at("results");
  }

  int status;
  std::string out;
  std::string log;
};

inline Json read_json(const std::string& path) { return Json::parse(read_file(path)); }

}  // namespace embcache::testing
