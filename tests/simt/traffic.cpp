#include "tests/simt/traffic.h"

#include <algorithm>
#include <set>
#include <utility>

#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"

namespace simt {
namespace {

struct Meter {
  std::vector<LaunchTraffic> launches;
  // Of the running launch.
  std::set<std::pair<std::uint64_t, std::uintptr_t>> sectors_by_warp;
  std::map<std::pair<std::uint64_t, const void*>, std::int64_t> atomics_by_block;
};

Meter* meter = nullptr;
bool is_metering = false;

std::uint64_t block_number() {
  return (std::uint64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

// The linker may give the meter the kernels' copy of a template, hooks and all.
template <typename Note>
void while_unmetered(const Note& note) {
  if (!is_metering) return;
  is_metering = false;
  note();
  is_metering = true;
}

[[maybe_unused]] void note_access(const char* address, std::size_t bytes) {
  while_unmetered([&] {
    const Residence residence = residence_of(address);
    if (residence == Residence::kNeither) return;
    const std::uint64_t warp = (block_number() * blockDim.x + threadIdx.x) / 32;
    const auto first = reinterpret_cast<std::uintptr_t>(address);
    LaunchTraffic& launch = meter->launches.back();
    ++launch.accesses;
    for (auto sector = first / kSectorBytes; sector * kSectorBytes < first + bytes; ++sector) {
      if (!meter->sectors_by_warp.emplace(warp, sector).second) continue;
      ++(residence == Residence::kDevice ? launch.device_sectors : launch.host_sectors);
    }
  });
}

}  // namespace

std::vector<LaunchTraffic> traffic_of(const std::function<void()>& work) {
  Meter own;
  cudaDeviceSynchronize();
  meter = &own;
  try {
    work();
  } catch (...) {
    meter = nullptr;
    throw;
  }
  cudaDeviceSynchronize();
  meter = nullptr;
  return own.launches;
}

void begin_traffic(dim3 grid) {
  if (meter == nullptr) return;
  meter->launches.push_back({.blocks = std::int64_t{grid.x} * grid.y * grid.z});
  meter->sectors_by_warp.clear();
  meter->atomics_by_block.clear();
  is_metering = true;
}

void end_traffic() { is_metering = false; }

void note_atomic(const void* word) {
  while_unmetered([&] {
    if (residence_of(word) == Residence::kNeither) return;
    LaunchTraffic::Atomics& atomics = meter->launches.back().atomics[word];
    ++atomics.total;
    atomics.most_of_a_block =
        std::max(atomics.most_of_a_block, ++meter->atomics_by_block[{block_number(), word}]);
  });
}

#ifndef EMBCACHE_SIMT_HOOKS
bool can_count_traffic() { return false; }
#else
bool can_count_traffic() { return true; }

// What GCC's -fsanitize=kernel-address calls. It has no library of its own.
#define EMBCACHE_HOOKS_FOR(bytes)                                                         \
  void __asan_load##bytes##_noabort(const char* address) { note_access(address, bytes); } \
  void __asan_store##bytes##_noabort(const char* address) { note_access(address, bytes); }
extern "C" {
EMBCACHE_HOOKS_FOR(1)
EMBCACHE_HOOKS_FOR(2)
EMBCACHE_HOOKS_FOR(4)
EMBCACHE_HOOKS_FOR(8)
EMBCACHE_HOOKS_FOR(16)
void __asan_loadN_noabort(const char* address, std::size_t bytes) { note_access(address, bytes); }
void __asan_storeN_noabort(const char* address, std::size_t bytes) { note_access(address, bytes); }
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char* /*module*/) {}
void __asan_after_dynamic_init() {}
}
#endif

}  // namespace simt
