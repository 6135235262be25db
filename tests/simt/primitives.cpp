// What CUB promises, in its place. The scratch is overwritten, so that a short one is noticed.
#include "kernels/cuda/primitives.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "embcache/detail/arithmetic.h"
#include "embcache/detail/cuda_handles.h"
#include "tests/simt/runtime.h"

namespace embcache::detail::cuda {
namespace {

// As CUDA 13.0's CUB dispatches 64-bit keys on sm_90. One tile is one kernel. More take two
// memsets, a histogram and a scan, and then a memset and a kernel for each 8 bits.
std::int64_t sort_operations(std::int64_t count, int key_bits) {
  constexpr int kSingleTile = 256 * 9;
  return count <= kSingleTile ? 1 : 4 + 2 * ceil_div(key_bits, 8);
}
constexpr int kEncodeOperations = 2;

void enqueue(std::span<std::byte> scratch, std::size_t needed, std::int64_t operations,
             Stream stream, std::function<void()> work) {
  ++simt::activity().launches;
  simt::activity().cub_extras += operations - 1;
  check(scratch.size() >= needed ? cudaSuccess : cudaErrorInvalidValue, "CUB");
  check(cudaMemsetAsync(scratch.data(), 0x5A, needed, stream), "CUB");
  --simt::activity().memsets;  // The stand-in's own.
  check(simt::enqueue(stream, std::move(work)), "CUB");
}

}  // namespace

std::size_t sort_pairs_bytes(std::int64_t count, int key_bits) { return 12 * count + key_bits; }

void sort_pairs(std::span<std::byte> scratch, const Pairs& input, const Pairs& output,
                std::int64_t count, int key_bits, Stream stream) {
  enqueue(scratch, sort_pairs_bytes(count, key_bits), sort_operations(count, key_bits), stream,
          [=] {
            std::vector<std::int64_t> order(count);
            std::iota(order.begin(), order.end(), 0);
            std::ranges::stable_sort(
                order, {}, [&](std::int64_t i) { return input.keys[i] << (64 - key_bits); });
            for (std::int64_t i = 0; i < count; ++i) {
              output.keys[i] = input.keys[order[i]];
              output.values[i] = input.values[order[i]];
            }
          });
}

std::size_t encode_runs_bytes(std::int64_t count) { return count / 16 + 1; }

void encode_runs(std::span<std::byte> scratch, const std::uint64_t* keys, const Pairs& runs,
                 std::int32_t* run_count, std::int64_t count, Stream stream) {
  enqueue(scratch, encode_runs_bytes(count), kEncodeOperations, stream, [=] {
    std::int32_t found = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      if (i == 0 || keys[i] != keys[i - 1]) {
        runs.keys[found] = keys[i];
        runs.values[found++] = 0;
      }
      ++runs.values[found - 1];
    }
    *run_count = found;
  });
}

}  // namespace embcache::detail::cuda
