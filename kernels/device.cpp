#include <embcache/buffer.h>
#include <embcache/device.h>

#include <stdexcept>

#include "embcache/detail/dense_work.h"
#include "kernels/backend.h"

namespace embcache {
namespace {

constexpr const char* kNoCuda = "this build has no CUDA back end";

const detail::BackendOps* find_ops(Backend backend) {
  return backend == Backend::kCpu ? detail::cpu_ops() : detail::cuda_ops();
}

}  // namespace

const detail::BackendOps& detail::ops_for(Backend backend) {
  const BackendOps* ops = find_ops(backend);
  if (ops == nullptr) throw std::runtime_error(kNoCuda);
  return *ops;
}

std::optional<std::string> why_unavailable(const Device& device) {
  const detail::BackendOps* ops = find_ops(device.backend);
  return ops != nullptr ? ops->why_unavailable(device) : kNoCuda;
}

void synchronize(const Device& device, Stream stream) {
  detail::ops_for(device.backend).synchronize(device, stream);
}

void detail::run_dense_work(const Device& device, std::span<std::uint32_t> counts, Stream stream) {
  ops_for(device.backend).dense_work(device, counts, stream);
}

Buffer::Buffer(const Device& device, Placement placement, std::size_t bytes) {
  if (bytes == 0) return;
  memory_ = {detail::ops_for(device.backend).allocate(device, placement, bytes),
             Release{device.backend, placement, bytes}};
}

void Buffer::Release::operator()(std::byte* memory) const noexcept {
  find_ops(backend)->release(placement, memory, bytes);
}

void copy_bytes(const Device& device, void* destination, const void* source, std::size_t bytes,
                Stream stream) {
  if (bytes > 0) detail::ops_for(device.backend).copy(device, destination, source, bytes, stream);
}

void fill_bytes(const Device& device, void* destination, std::byte value, std::size_t bytes,
                Stream stream) {
  if (bytes > 0) detail::ops_for(device.backend).fill(device, destination, value, bytes, stream);
}

}  // namespace embcache
