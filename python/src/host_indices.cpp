#include "python/src/host_indices.h"

#include <embcache/buffer.h>

#include "base/error.h"

namespace embcache::python {

HostIndices::HostIndices(const Device& device, const IndexSpan& indices, Stream stream)
    : data_(indices.data()), size_(std::ssize(indices)), is_int64_(indices.is_int64()) {
  if (device.backend == Backend::kCpu) return;
  copy_.resize(bytes_of(indices));
  copy_bytes(device, copy_.data(), indices.data(), copy_.size(), stream);
  synchronize(device, stream);
  data_ = copy_.data();
}

void check_offsets(const HostIndices& offsets, std::int64_t tables, std::int64_t indices) {
  const std::int64_t last = offsets.size() - 1;
  if (last < 0 || last % tables != 0) {
    refuse("offsets must have {} * samples + 1 entries, not {}", tables, offsets.size());
  }
  if (offsets[0] != 0) refuse("offsets[0] must be 0, not {}", offsets[0]);
  for (std::int64_t i = 1; i <= last; ++i) {
    if (offsets[i] >= offsets[i - 1]) continue;
    refuse("offsets[{}] falls from {} to {}", i, offsets[i - 1], offsets[i]);
  }
  if (offsets[last] != indices) {
    refuse("offsets must end with the number of indices, {}, not {}", indices, offsets[last]);
  }
}

}  // namespace embcache::python
