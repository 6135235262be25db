// When to go around the CPU's caches.
#pragma once

#include <cstdint>

#include "embcache/detail/memory_prefetch.h"

namespace embcache::detail::cpu {

// A plain store first reads the line that it overwrites, so an output too large to stay cached
// costs twice the traffic.
inline bool is_worth_streaming(std::int64_t output_bytes) {
  return output_bytes >= std::int64_t{2} << 20;
}

// Whether to prefetch the rows of so large a table as passing lines. They would be gone before
// their next use anyway, and the caches then keep the page tables instead. The hint means something
// else on each family of CPUs, so it is given only where it has been measured to help.
inline bool is_worth_passing([[maybe_unused]] std::int64_t table_bytes) {
#ifdef __x86_64__
  return table_bytes >= std::int64_t{256} << 20 && __builtin_cpu_is("amdfam17h");
#else
  return false;
#endif
}

inline bool rows_are_whole_lines(const void* first_row, std::int64_t pitch, std::int64_t bytes) {
  return (reinterpret_cast<std::intptr_t>(first_row) | pitch | bytes) % kLineBytes == 0;
}

}  // namespace embcache::detail::cpu
