#pragma once

#include <ostream>

#include "profiling/record/trace.h"

namespace embcache::profiling {

// Kineto's Chrome-trace JSON, an event a line.
void write_kineto(const Trace& trace, std::ostream& out);

}  // namespace embcache::profiling
