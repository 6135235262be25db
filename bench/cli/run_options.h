// The flags that belong to a whole run, and so cannot be swept.
#pragma once

#include <embcache/device.h>

#include <optional>
#include <string>

#include "bench/suites/suite.h"

namespace embcache::bench {

struct RunOptions {
  std::string json;  // Empty for none.
  std::string html;  // Likewise.
  bool is_dry = false;
  bool resumes = false;
  int shard = 1;
  int shards = 1;
  int interleave = 1;
  StoppingRule stopping;
  std::optional<Backend> backend = Backend::kCpu;  // Empty: a GPU if there is one.
  int ordinal = 0;
  bool traces = false;
  std::string trace_dir;
  std::string trace_url;
  bool compresses_traces = false;
  BatchRange traced_batches;
  bool runs_tracelens = false;
};

Parameters run_parameters(const Suite& suite);
// For `embcache fbgemm`, whose traces have names of their own.
Parameters run_parameters_with_trace_url(const std::string& fallback);

// `parameters` is one of the lists above.
RunOptions run_options(const Parameters& parameters, const Arguments& arguments);

}  // namespace embcache::bench
