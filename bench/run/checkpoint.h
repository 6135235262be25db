// The result file of a run that is under way: what `--shard` picks, and what `--resume` reads.
#pragma once

#include <optional>
#include <vector>

#include "bench/run/job.h"

namespace embcache::bench {

// Request files count by their contents, so that a sweep may move, and a changed log is noticed.
std::string sweep_id(const std::vector<Job>& jobs);

// Leaves the jobs of the run's shard, and says which part of which sweep they are if the run
// has results to write.
std::optional<SweepPart> take_shard(std::vector<Job>& jobs, const RunSpec& options);

// With --resume, gives the jobs the results that the file has, and the report its first date.
// Throws UsageError if the file is of another sweep or, without --resume, if unfinished work would
// be lost. Returns which jobs are measured.
std::vector<bool> restore(const RunSpec& options, std::vector<Job>& jobs, Report& report);

}  // namespace embcache::bench
