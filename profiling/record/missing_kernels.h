#pragma once

#include <cstdint>
#include <string_view>

#include "profiling/record/trace.h"

namespace embcache::profiling {

// The fewest kernels that must have run and are not in the trace. Three things can show one:
//   - The program counted `own_launches` of the kernels whose names hold `own_mark`.
//   - A launch call has no kernel.
//   - A replay has fewer kernels than another of the same graph.
std::int64_t count_missing_kernels(const Trace& trace, std::int64_t own_launches,
                                   std::string_view own_mark);

}  // namespace embcache::profiling
