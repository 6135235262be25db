// Specs to words: the settings that apply to a spec, under their flags' names, for a result to
// store. Whoever resolves the spec adds the values that depend on the requests or the machine.
#pragma once

#include <string>
#include <string_view>

#include "bench/spec/commands.h"
#include "bench/spec/config.h"

namespace embcache::bench {

// These leave out the cache, the baseline, the stage and the phase.
Config config_of(const WorkloadSpec& spec);
Config config_of(const ReplaySpec& spec);
Config config_of(const CacheBenchSpec& spec);
Config config_of(const StageSpec& spec);
Config config_of(const SelectSpec& spec);
Config config_of(const PlanSpec& spec);

Config config_of(const CacheSpec& cache);

// Such as "cache/policy:lfu/cache_sets:64".
std::string case_name(std::string_view command, const CaseSpec& spec, const Config& config);

}  // namespace embcache::bench
