// Fixed pieces of work, timed between passes on the CPU back end. They use none of the kernels, so
// when they slow down from one run to the next, the machine did and not the code.
#pragma once

#include <embcache/buffer.h>

#include <cstdint>
#include <map>
#include <string>

namespace embcache::bench {

class Yardstick {
 public:
  Yardstick();

  // Microseconds, by name: `compute`, `memory` and, for several threads, `sharing`.
  std::map<std::string, double> time(int threads);

 private:
  Buffer memory_;
  std::uint64_t reads_ = 0;
};

}  // namespace embcache::bench
