#pragma once

#include <string>

#include "base/output.h"
#include "bench/cli/run_options.h"

namespace embcache::bench {

// With the files of --requests protected.
Outputs outputs_reading(const Arguments& arguments);

// Where the flag of that name sends its output, if it was given. "-" is `out`.
Output output_in(const Config& config, const std::string& name, std::ostream& out,
                 FileKind kind = FileKind::kReport);

// Claims the files of --json and --html, and returns the first.
Output claim_results(const RunOptions& options, std::ostream& out, Outputs& outputs);

Output results_output(const RunOptions& options, std::ostream& out);

}  // namespace embcache::bench
