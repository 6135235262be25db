// The result file of a run that is under way: what `--shard` picks, and what `--resume` reads.
#pragma once

#include <optional>
#include <vector>

#include "bench/cli/run_options.h"

namespace embcache::bench {

// Whether --json names a file that can be written more than once.
bool is_resumable(const RunOptions& options);

// Leaves the jobs of the run's shard, and says which part of which sweep they are if the run
// has results to write.
std::optional<SweepPart> take_shard(std::vector<Job>& jobs, const RunOptions& options);

// With --resume, gives the jobs the results that the file has, and the report its first date.
// Throws UsageError if the file is of another sweep or, without --resume, if unfinished work would
// be lost. Returns which jobs are measured.
std::vector<bool> restore(const RunOptions& options, std::vector<Job>& jobs, Report& report);

}  // namespace embcache::bench
