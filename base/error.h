#pragma once

#include <fmt/core.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

namespace embcache {

// Bad usage or input, which ends in exit status 2. The library's own refusals are the same type.
using UsageError = std::invalid_argument;

// Takes what the user should know of, but that stops nothing.
using Warn = std::function<void(const std::string&)>;

template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace embcache
