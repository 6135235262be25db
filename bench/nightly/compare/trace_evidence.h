#pragma once

#include "bench/nightly/compare/comparison.h"

namespace embcache::bench::compare {

// Where both traces are named, adds the kernel whose time grew most, or the reason why not.
void read_traces(TraceEvidence& evidence);

}  // namespace embcache::bench::compare
