#include "tests/simt/traffic.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "tests/simt/executor.h"
#include "tests/simt/runtime.h"

namespace simt {
namespace {

struct ThreadMeter {
  std::int64_t loads = 0;
  std::int64_t host_stores = 0;
};

struct BlockMeter {
  std::vector<ThreadMeter> threads = std::vector<ThreadMeter>(blockDim.x);
  std::unordered_set<std::uint64_t> sectors;  // Each with its warp in the low bits.
  std::set<std::pair<std::uint64_t, std::int64_t>> host_writes;
  std::map<const void*, std::int64_t> atomics;
};

struct Meter {
  std::vector<LaunchTraffic> launches;
  std::unordered_map<std::uint64_t, BlockMeter> blocks;  // Of the running launch.
};

Meter* meter = nullptr;
bool is_metering = false;

BlockMeter& running_block() {
  return meter
      ->blocks[(std::uint64_t{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x];
}

void add_loads(BlockMeter& block, std::int64_t count) {
  std::int64_t& longest = meter->launches.back().longest_thread_loads;
  longest = std::max(longest, block.threads[threadIdx.x].loads += count);
}

// The linker may give the meter the kernels' copy of a template, hooks and all.
template <typename Note>
void while_unmetered(const Note& note) {
  if (!is_metering) return;
  is_metering = false;
  note();
  is_metering = true;
}

enum class Direction { kLoad, kStore };

[[maybe_unused]] void note_access(Direction direction, const char* address, std::size_t bytes) {
  while_unmetered([&] {
    const Residence residence = residence_of(address);
    if (residence == Residence::kNeither) return;
    LaunchTraffic& launch = meter->launches.back();
    BlockMeter& block = running_block();
    ++launch.accesses;
    if (direction == Direction::kLoad) add_loads(block, static_cast<std::int64_t>(bytes + 15) / 16);
    const bool writes_host = direction == Direction::kStore && residence == Residence::kHost;
    const std::int64_t instruction = writes_host ? ++block.threads[threadIdx.x].host_stores : 0;
    const auto first = reinterpret_cast<std::uintptr_t>(address);
    for (auto sector = first / kSectorBytes; sector * kSectorBytes < first + bytes; ++sector) {
      const std::uint64_t of_warp = sector << 5 | threadIdx.x / 32;
      if (writes_host && block.host_writes.emplace(of_warp, instruction).second)
        ++launch.host_sector_writes;
      if (!block.sectors.insert(of_warp).second) continue;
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
  meter->blocks.clear();
  is_metering = true;
}

void end_traffic() { is_metering = false; }

void note_atomic(const void* word) {
  while_unmetered([&] {
    if (residence_of(word) == Residence::kNeither) return;
    LaunchTraffic::Atomics& atomics = meter->launches.back().atomics[word];
    ++atomics.total;
    BlockMeter& block = running_block();
    atomics.most_of_a_block = std::max(atomics.most_of_a_block, ++block.atomics[word]);
    add_loads(block, 1);
  });
}

#ifndef EMBCACHE_SIMT_HOOKS
bool can_count_traffic() { return false; }
#else
bool can_count_traffic() { return true; }

// What GCC's -fsanitize=kernel-address calls. It has no library of its own.
#define EMBCACHE_HOOKS_FOR(bytes)                           \
  void __asan_load##bytes##_noabort(const char* address) {  \
    note_access(Direction::kLoad, address, bytes);          \
  }                                                         \
  void __asan_store##bytes##_noabort(const char* address) { \
    note_access(Direction::kStore, address, bytes);         \
  }
extern "C" {
EMBCACHE_HOOKS_FOR(1)
EMBCACHE_HOOKS_FOR(2)
EMBCACHE_HOOKS_FOR(4)
EMBCACHE_HOOKS_FOR(8)
EMBCACHE_HOOKS_FOR(16)
void __asan_loadN_noabort(const char* address, std::size_t bytes) {
  note_access(Direction::kLoad, address, bytes);
}
void __asan_storeN_noabort(const char* address, std::size_t bytes) {
  note_access(Direction::kStore, address, bytes);
}
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char* /*module*/) {}
void __asan_after_dynamic_init() {}
}
#endif

}  // namespace simt
