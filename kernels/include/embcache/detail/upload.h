#pragma once

#include <embcache/buffer.h>

#include <span>

namespace embcache::detail {

// Set-up only: allocates and waits.
template <typename T>
Buffer upload(const Device& device, std::span<const T> values) {
  Buffer buffer(device, Placement::kDevice, values.size_bytes());
  copy_bytes(device, buffer.data(), values.data(), values.size_bytes());
  synchronize(device);
  return buffer;
}

}  // namespace embcache::detail
