#pragma once

#include <cstdint>

#include "profiling/record/trace.h"

namespace embcache::profiling {

struct LaunchShape {
  std::int64_t blocks;
  int block_threads;
  int registers;
  std::size_t static_shared_bytes;
  std::size_t dynamic_shared_bytes;
};

// Kineto's occupancy args for a kernel on a device with these properties: what the launch's shape
// allows, and not a measurement. Those that cannot be worked out are left out.
Fields occupancy_args(const LaunchShape& launch, const Fields& device);

}  // namespace embcache::profiling
