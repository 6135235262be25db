// Words to specs: each command's flags, and the configurations that they ask for. These throw
// UsageError for a bad value, and for a flag that no configuration would use.
#pragma once

#include <string>
#include <vector>

#include "bench/flags/arguments.h"
#include "bench/spec/commands.h"
#include "bench/spec/run.h"

namespace embcache::bench {

Parameters cache_bench_parameters();
std::vector<CacheBenchSpec> cache_bench_specs(const Arguments& arguments, const Warn& warn);

Parameters stage_parameters();
std::vector<StageSpec> stage_specs(const Arguments& arguments, const Warn& warn);

Parameters select_parameters();
std::vector<SelectSpec> select_specs(const Arguments& arguments, const Warn& warn);

Parameters replay_parameters();
std::vector<ReplaySpec> replay_specs(const Arguments& arguments, const Warn& warn);

Parameters workload_parameters(const char* warmup_help);
std::vector<WorkloadSpec> workload_specs(const Arguments& arguments);

Parameters plan_parameters();
PlanSpec plan_spec(const Arguments& arguments);

// For the commands that pass these on to their sweeps.
Parameter repetitions_parameter();
Parameter seed_parameter();
Parameter threads_parameter();

// The flags of a whole run.
Parameters untimed_run_parameters();
Parameters timed_run_parameters();
Parameters google_benchmark_parameters();
// Passes --benchmark_repetitions on as --repetitions.
Arguments with_google_repetitions(Arguments arguments);
// For `embcache fbgemm`, whose traces have names of their own.
Parameters fbgemm_run_parameters(const std::string& trace_url);

// `parameters` are from the lists above.
RunSpec run_spec(const Parameters& parameters, const Arguments& arguments);

}  // namespace embcache::bench
