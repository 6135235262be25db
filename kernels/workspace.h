#pragma once

#include <cstddef>
#include <cstdint>

#include "embcache/detail/arithmetic.h"

namespace embcache::detail {

// Cuts a caller's workspace into aligned arrays. Over a null base it only measures.
class WorkspaceCutter {
 public:
  explicit WorkspaceCutter(std::byte* base) : base_(base) {}

  template <typename T>
  T* take(std::int64_t count) {
    T* array = base_ != nullptr ? reinterpret_cast<T*>(base_ + bytes_) : nullptr;
    bytes_ += round_up(count * static_cast<std::int64_t>(sizeof(T)), 256);
    return array;
  }

  std::size_t bytes() const { return bytes_; }

 private:
  std::byte* base_;
  std::size_t bytes_ = 0;
};

}  // namespace embcache::detail
