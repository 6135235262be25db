#pragma once

#include "bench/suites/trial.h"

namespace embcache::bench {

// Notes in the job how long the batches of its trace take without a tracer.
void time_untraced(Trial& trial, const Device& device, Job& job, const Run& run);

// Traces a pass of a trial that has been measured, checks the trace, and writes it to the job's
// path.
void trace_trial(Trial& trial, const Device& device, Job& job, const Run& run);

}  // namespace embcache::bench
