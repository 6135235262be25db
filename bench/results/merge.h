#pragma once

#include <string>
#include <vector>

#include "bench/results/result_file.h"

namespace embcache::bench {

// Joins the shards of one or more sweeps, in the order of a plain run. Throws UsageError naming
// every part that is missing, doubled, unfinished, or from another build or other hardware.
Report merge(std::vector<ReportFile> files);

// The earlier date, and without what the two disagree on, such as the host.
Context common_context(Context a, const Context& b);

// Why results of the two cannot share a file; empty if they can.
std::string why_unmixable(const Context& a, const Context& b);

}  // namespace embcache::bench
