#pragma once

#include <embcache/device.h>
#include <embcache/types.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace embcache::python {

// Indices that the host can read: the caller's own on the CPU back end, and otherwise a copy, for
// which it waits.
class HostIndices {
 public:
  HostIndices(const Device& device, const IndexSpan& indices, Stream stream);
  HostIndices(const HostIndices&) = delete;
  HostIndices& operator=(const HostIndices&) = delete;

  std::int64_t size() const { return size_; }
  std::int64_t operator[](std::int64_t i) const {
    return is_int64_ ? static_cast<const std::int64_t*>(data_)[i]
                     : static_cast<const std::int32_t*>(data_)[i];
  }

 private:
  std::vector<std::byte> copy_;
  const void* data_;
  std::int64_t size_;
  bool is_int64_;
};

inline std::size_t bytes_of(const IndexSpan& indices) {
  return indices.size() * (indices.is_int64() ? sizeof(std::int64_t) : sizeof(std::int32_t));
}

// Throws std::invalid_argument unless there is one for each bag of the tables and one more, and
// they rise from 0 to `indices`.
void check_offsets(const HostIndices& offsets, std::int64_t tables, std::int64_t indices);

}  // namespace embcache::python
