// FBGEMM's bench command lines, as translations to ours. docs/fbgemm.md lists the differences.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "bench/fbgemm/native_line.h"

namespace embcache::bench::fbgemm {

using Lines = std::vector<std::string>;

struct Phase {
  std::string name;  // A trace's {phase}.
  NativeLine native;
  // What FBGEMM would log, from a result without an error.
  std::function<Lines(const Result&)> lines;
};

// A file in one of FBGEMM's formats.
struct SideFile {
  std::string flag;
  std::string path;
  // Takes a result for each phase, none with an error.
  std::function<void(const std::vector<Result>&, std::ostream&)> write;
};

struct Translation {
  std::vector<Phase> phases;
  std::vector<SideFile> files;
};

struct Subcommand {
  std::string name;
  std::string summary;
  Parameters parameters;  // FBGEMM's, without those of traces.
  // Throws UsageError for what we cannot do, and warns of flags that do nothing.
  Translation (*translate)(const Flags&);
  std::string example;  // Its flags.
  std::string trace_url = "{tbe_type}_tbe_{phase}_trace_{ospid}.json";
};

Subcommand cache();
Subcommand uvm();
Subcommand nbit_cache();
Subcommand nbit_uvm();
Subcommand nbit_uvm_compare_direct_mapped();
Subcommand group_index_select_2d_bench();
Subcommand linearize_cache_indices();
Subcommand lxu_cache_lookup();
Subcommand lru_cache_populate_byte();
Subcommand lfu_cache_populate_byte();

}  // namespace embcache::bench::fbgemm
