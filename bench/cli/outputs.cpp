#include "bench/cli/outputs.h"

namespace embcache::bench {

Outputs outputs_reading(const Arguments& arguments) {
  Outputs outputs;
  if (const auto files = arguments.find("requests"); files != arguments.end()) {
    for (const std::string& file : files->second) outputs.protect(file, "a request file");
  }
  return outputs;
}

Output output_in(const Config& config, const std::string& name, std::ostream& out, FileKind kind) {
  return {flag_of(name), config.has(name) ? config.text(name) : "", kind, &out};
}

Output claim_results(const RunOptions& options, std::ostream& out, Outputs& outputs) {
  Output json = outputs.claim(results_output(options, out), "the results");
  outputs.claim({"--html", options.html, FileKind::kPage}, "the page");
  return json;
}

Output results_output(const RunOptions& options, std::ostream& out) {
  return {"--json", options.json, FileKind::kResults, &out};
}

}  // namespace embcache::bench
