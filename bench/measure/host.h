#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace embcache::bench {

std::string cpu_name();

std::string host_name();

// The widest vector instructions that the CPU back end uses here.
std::string vector_target();

std::size_t last_level_cache_bytes();

// What this process can still have: the least that the system, its control groups (a container, a
// Slurm job) and its address-space limit leave. Sandboxes misreport those, so EMBCACHE_HOST_MEMORY
// overrules them. Tests give another root.
std::size_t available_host_bytes(const std::filesystem::path& root = "/");

// Totals so far, whose growth shows that the calling thread was held up.
struct CpuHoldups {
  double waiting_seconds = 0;  // Ready to run, behind other threads or a control group's quota.
  std::size_t heat_events = 0;
};
CpuHoldups cpu_holdups(const std::filesystem::path& root = "/");

// From their growth over `seconds`; empty if the thread was left alone.
std::string cpu_throttling(const CpuHoldups& growth, double seconds);

}  // namespace embcache::bench
