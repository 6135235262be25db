#pragma once

#include <filesystem>

#include "bench/nightly/compare/comparison.h"

namespace embcache::bench::compare {

// What the next run should be compared with, to be written to `path`: the new run, but with the old
// result wherever the new one failed or may be slower. Otherwise a regression that came on a night
// when it could not be judged would never be reported.
Report next_baseline(const ReportFile& before, const ReportFile& after,
                     const Comparison& comparison, const std::filesystem::path& path);

}  // namespace embcache::bench::compare
