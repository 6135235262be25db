#include "bench/measure/host.h"

#include <fmt/core.h>
#include <hwy/targets.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "bench/spec/parameter.h"

namespace embcache::bench {
namespace {

namespace fs = std::filesystem;

// What follows `key` in the first line that starts with it.
std::optional<std::string> line_after(const fs::path& file, std::string_view key) {
  std::istringstream in(contents_of(file));
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with(key)) return line.substr(key.size());
  }
  return std::nullopt;
}

std::optional<std::size_t> number_after(const fs::path& file, std::string_view key = "") {
  std::size_t number = 0;
  if (std::istringstream(line_after(file, key).value_or("")) >> number) return number;
  return std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* controller;
  const char* limit;
  const char* usage;
  const char* reclaimable;
};

std::size_t room_in_cgroups(const fs::path& root, const CgroupFiles& files) {
  fs::path group;
  std::istringstream memberships(contents_of(root / "proc/self/cgroup"));
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() == 3 && parts[1] == files.controller)
      group = fs::path(parts[2]).relative_path();
  }
  std::size_t room = SIZE_MAX;
  for (bool is_top = false; !is_top; group = group.parent_path()) {
    is_top = group.empty();
    const fs::path folder = root / files.mount / group;
    const std::optional<std::size_t> limit = number_after(folder / files.limit);
    if (!limit) continue;
    std::size_t used = number_after(folder / files.usage).value_or(0);
    used -= std::min(used, number_after(folder / "memory.stat", files.reclaimable).value_or(0));
    room = std::min(room, *limit - std::min(*limit, used));
  }
  return room;
}

}  // namespace

std::string cpu_name() {
  const std::string line = line_after("/proc/cpuinfo", "model name").value_or(": unknown CPU");
  return std::string(trimmed(std::string_view(line).substr(line.find(':') + 1)));
}

std::string host_name() {
  std::array<char, 256> name = {};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

std::string vector_target() {
  const std::int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return "AVX-512";
  if ((targets & HWY_AVX2) != 0) return "AVX2";
  return (targets & HWY_NEON) != 0 ? "NEON" : "portable code";
}

std::size_t last_level_cache_bytes() {
  // The C library may report all of a package's caches, of which a core can use only its own.
  if (const auto kibibytes = number_after("/sys/devices/system/cpu/cpu0/cache/index3/size")) {
    return *kibibytes << 10;
  }
  return std::max({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0L});
}

std::size_t available_host_bytes(const fs::path& root) {
  if (const char* stated = std::getenv("EMBCACHE_HOST_MEMORY"); stated != nullptr && *stated != 0) {
    const std::optional<std::int64_t> bytes = parse_bytes(stated);
    if (!bytes) refuse("EMBCACHE_HOST_MEMORY: {} is not a size such as 64GiB", in_quotes(stated));
    return *bytes;
  }
  const std::optional<std::size_t> kibibytes = number_after(root / "proc/meminfo", "MemAvailable:");
  rlimit address_space = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  return std::min<std::size_t>(
      {kibibytes ? *kibibytes * 1024 : SIZE_MAX, address_space.rlim_cur,
       room_in_cgroups(root, {"sys/fs/cgroup", "", "memory.max", "memory.current", "file "}),
       room_in_cgroups(root, {"sys/fs/cgroup/memory", "memory", "memory.limit_in_bytes",
                              "memory.usage_in_bytes", "total_cache "})});
}

CpuHoldups cpu_holdups(const fs::path& root) {
  double running_ns = 0;
  double waiting_ns = 0;
  std::istringstream(contents_of(root / "proc/thread-self/schedstat")) >> running_ns >> waiting_ns;
  const fs::path heat = root / "sys/devices/system/cpu/cpu0/thermal_throttle";
  return {waiting_ns / 1e9, number_after(heat / "package_throttle_count").value_or(0)};
}

std::string cpu_throttling(const CpuHoldups& growth, double seconds) {
  constexpr double kNoticeableShare = 0.1;
  if (growth.heat_events > 0) return "heat slowed the CPU";
  const double share = growth.waiting_seconds / seconds;
  if (share < kNoticeableShare) return "";
  return fmt::format("it waited for a CPU {:.0f}% of the time", 100 * std::min(share, 1.0));
}

}  // namespace embcache::bench
