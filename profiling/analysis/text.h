// Text that comes out of a trace, which may hold anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace embcache::profiling::analysis {

// No time is further from 0 than this, so the difference of any two fits in 64 bits.
inline constexpr std::int64_t kMaxTimeNs = (std::int64_t{1} << 62) - 1;

// From a JSON number of microseconds, to the nearest nanosecond. Empty for other text, and beyond
// kMaxTimeNs.
std::optional<std::int64_t> nanoseconds_in(std::string_view microseconds);

// Printable, without the parts of a C++ name that every kernel has, and cut short.
std::string short_name(std::string_view name, std::size_t bytes);

// Such as "12.35 ms".
std::string duration_text(std::int64_t nanoseconds);

}  // namespace embcache::profiling::analysis
