#pragma once

#include <cstddef>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {

// Linux grants more memory than it has and then kills the process, so a reader keeps count itself.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::size_t bytes) : total_(bytes), left_(bytes) {}

  void spend(std::size_t bytes, std::string_view what) {
    if (bytes > left_) {
      refuse("{} is too large to read in the {} of memory that is available; cut it shorter", what,
             byte_size(total_));
    }
    left_ -= bytes;
  }

 private:
  std::size_t total_;
  std::size_t left_;
};

}  // namespace embcache::bench
