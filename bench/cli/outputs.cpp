#include "bench/cli/outputs.h"

#include "bench/results/output_file.h"
#include "bench/usage_error.h"

namespace embcache::bench {

Outputs::Outputs(const RunOptions& options, const Arguments& arguments,
                 const std::string& suite_file)
    : options_(options) {
  if (!suite_file.empty()) protect(suite_file, "the suite file");
  if (const auto files = arguments.find("requests"); files != arguments.end()) {
    for (const std::string& file : files->second) protect(file, "a request file");
  }
  if (!options.json.empty() && options.json != "-") claim("--json", options.json, "the results");
  if (!options.html.empty()) claim("--html", options.html, "the page");
}

void Outputs::protect(const std::string& path, const std::string& owner) {
  owners_.emplace(resolved_path(path), owner);
}

void Outputs::claim(const std::string& flag, const std::string& path, const std::string& owner) {
  const auto [holder, is_new] = owners_.emplace(resolved_path(path), owner);
  if (!is_new) {
    refuse("{}: {} would be both {} and {}{}", flag, path, holder->second, owner,
           flag.starts_with("--trace") && path != options_.json ? "; put {name} in the path" : "");
  }
  claims_.emplace_back(flag, path);
}

void Outputs::prepare() const {
  for (const auto& [flag, path] : claims_) {
    if (!options_.is_dry || path == options_.json) prepare_output(flag, path);
  }
}

}  // namespace embcache::bench
