#pragma once

#include <filesystem>
#include <ostream>
#include <span>

#include "bench/nightly/run_summary.h"

namespace embcache::bench {

// One page that needs no other file and no network. `runs` are in order of date, and of a single
// run it draws the sweep alone. Links to traces are relative to `page_file`, where it will lie.
void write_dashboard(std::span<const RunSummary> runs, const std::filesystem::path& page_file,
                     std::ostream& out);

// For --html: the same page, of a run that this process has made.
void write_sweep_page(const Report& report, const std::filesystem::path& file);

}  // namespace embcache::bench
