#pragma once

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {

// What tells a large tensor file from a bomb.
struct TensorLimits {
  std::int64_t free_bytes = std::int64_t{1} << 30;  // What any file may unpack to.
  std::int64_t expansion = 500;                     // Past that. Deflate reaches 1,032.

  void check(std::int64_t packed, std::uint64_t unpacked) const {
    if (unpacked <= static_cast<std::uint64_t>(std::max(free_bytes, expansion * packed))) return;
    refuse("{} of it unpack to {}, which is over {} and over {} times as much; save it unpacked",
           byte_size(packed), byte_size(unpacked), byte_size(free_bytes), expansion);
  }
};

}  // namespace embcache::bench
