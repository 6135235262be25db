// Counts what kernels do to global memory. The compiler calls a hook before each of their loads
// and stores. The sanitizers have other uses for it, so their builds cannot count.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace simt {

inline constexpr int kSectorBytes = 32;

struct LaunchTraffic {
  std::int64_t blocks = 0;
  std::int64_t accesses = 0;  // Each thread's loads and stores.
  // The most loads and atomics of one thread, with a load for each 16 bytes of a wider value.
  std::int64_t longest_thread_loads = 0;
  // The distinct sectors that a warp reads or writes, summed over the warps: what would pass
  // between L1 and L2 if a warp found its own sectors again, and never another's.
  std::int64_t device_sectors = 0;
  std::int64_t host_sectors = 0;
  // The sectors of host memory that each of a warp's stores touches, summed. Nothing merges these
  // on their way to the link. The lanes' n-th stores are taken to be one instruction.
  std::int64_t host_sector_writes = 0;
  // For each word of global memory, the atomics on it: in all, and from the block with the most.
  struct Atomics {
    std::int64_t total = 0;
    std::int64_t most_of_a_block = 0;
  };
  std::map<const void*, Atomics> atomics;
};

bool can_count_traffic();

// Of each kernel that `work` launches, in order. CUB's stand-ins are not kernels.
std::vector<LaunchTraffic> traffic_of(const std::function<void()>& work);

// For the runtime and the intrinsics.
void begin_traffic(dim3 grid);
void end_traffic();
void note_atomic(const void* word);

}  // namespace simt
