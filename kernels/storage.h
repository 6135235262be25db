#pragma once

#include <embcache/buffer.h>
#include <embcache/cache.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "embcache/detail/gpu_footprint.h"

namespace embcache::detail {

// Owns the arrays of a cache or an optimizer, and keeps its footprint. An engine built over a
// kMeasureOnly storage gets null pointers and is never run, so the footprint and the real
// allocation come from the same code.
class Storage {
 public:
  enum class Mode { kAllocate, kMeasureOnly };

  Storage(const Device& device, Mode mode) : device_(device), mode_(mode) {}

  std::byte* rows(std::int64_t bytes) {
    return take<std::byte>(bytes, footprint_.row_bytes, false);
  }

  // Starts as zeros, which is the empty cache.
  template <typename T>
  T* metadata(std::int64_t count) {
    return take<T>(count, footprint_.metadata_bytes, true);
  }

  template <typename T>
  T* scratch(std::int64_t count) {
    return take<T>(count, footprint_.scratch_bytes, false);
  }

  // For scratch that each call hands on to the next. A reset zeroes it.
  template <typename T>
  T* zeroed_scratch(std::int64_t count) {
    return take<T>(count, footprint_.scratch_bytes, true);
  }

  // Starts as zeros too.
  template <typename T>
  T* staging(std::int64_t count) {
    return take<T>(count, footprint_.staging_bytes, true);
  }

  // For an array that runs on from the cache's slots to the staged ones.
  void count_as_staging(std::size_t CacheMemory::*account, std::int64_t bytes) {
    footprint_.*account -= bytes;
    footprint_.staging_bytes += bytes;
  }

  const CacheMemory& footprint() const { return footprint_; }

  void zero_metadata(Stream stream) const {
    for (const Array& array : arrays_) {
      if (!array.is_metadata) continue;
      fill_bytes(device_, array.buffer.data(), std::byte{0}, array.buffer.size(), stream);
    }
  }

 private:
  struct Array {
    Buffer buffer;
    bool is_metadata;
  };

  template <typename T>
  T* take(std::int64_t count, std::size_t& account, bool is_metadata) {
    const std::size_t bytes = std::min<std::size_t>(count, kMostBytes / sizeof(T)) * sizeof(T);
    account += bytes;
    if (mode_ == Mode::kMeasureOnly) return nullptr;
    arrays_.push_back({Buffer(device_, Placement::kDevice, bytes), is_metadata});
    return reinterpret_cast<T*>(arrays_.back().buffer.data());
  }

  Device device_;
  Mode mode_;
  CacheMemory footprint_;
  std::vector<Array> arrays_;
};

}  // namespace embcache::detail
