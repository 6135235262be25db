#include "kernels/cuda/primitives.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>

#include "embcache/detail/cuda_handles.h"

namespace embcache::detail::cuda {
namespace {

// With null scratch, CUB only reports how much it needs.
std::size_t run_sort(std::span<std::byte> scratch, const Pairs& input, const Pairs& output,
                     std::int64_t count, int key_bits, Stream stream) {
  std::size_t bytes = scratch.size();
  check(
      cub::DeviceRadixSort::SortPairs(scratch.data(), bytes, input.keys, output.keys, input.values,
                                      output.values, static_cast<int>(count), 0, key_bits, stream),
      "cub::DeviceRadixSort::SortPairs");
  return bytes;
}

std::size_t run_encode(std::span<std::byte> scratch, const std::uint64_t* keys, const Pairs& runs,
                       std::int32_t* run_count, std::int64_t count, Stream stream) {
  std::size_t bytes = scratch.size();
  check(cub::DeviceRunLengthEncode::Encode(scratch.data(), bytes, keys, runs.keys, runs.values,
                                           run_count, static_cast<int>(count), stream),
        "cub::DeviceRunLengthEncode::Encode");
  return bytes;
}

}  // namespace

std::size_t sort_pairs_bytes(std::int64_t count, int key_bits) {
  return run_sort({}, {}, {}, count, key_bits, nullptr);
}

void sort_pairs(std::span<std::byte> scratch, const Pairs& input, const Pairs& output,
                std::int64_t count, int key_bits, Stream stream) {
  other_stream_operations += 10;  // First, since the call blocks if the queue is full.
  run_sort(scratch, input, output, count, key_bits, stream);
}

std::size_t encode_runs_bytes(std::int64_t count) {
  return run_encode({}, nullptr, {}, nullptr, count, nullptr);
}

void encode_runs(std::span<std::byte> scratch, const std::uint64_t* keys, const Pairs& runs,
                 std::int32_t* run_count, std::int64_t count, Stream stream) {
  other_stream_operations += 2;
  run_encode(scratch, keys, runs, run_count, count, stream);
}

}  // namespace embcache::detail::cuda
