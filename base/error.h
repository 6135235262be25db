#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace embcache {

// Bad usage or input, which ends in exit status 2. The library's own refusals are the same type.
using UsageError = std::invalid_argument;

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace embcache
