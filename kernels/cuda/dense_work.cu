#include "embcache/detail/dense_work.h"

#include "kernels/cuda/backend.h"
#include "kernels/cuda/launch.cuh"

namespace embcache::detail::cuda {

// Each step adds one. `one` is an argument, so that the compiler cannot know it.
static __global__ void __launch_bounds__(kBlockThreads)
    dense_work_kernel(std::uint32_t* counts, const std::int64_t pieces, const float one) {
  const std::int64_t piece = thread_id() / kWarpThreads;
  if (piece >= pieces) return;
  float chains[kDenseChains];
#pragma unroll
  for (int c = 0; c < kDenseChains; ++c) chains[c] = static_cast<float>(lane_id() + c);
#pragma unroll 25
  for (int step = 0; step < kDenseSteps; ++step) {
#pragma unroll
    for (float& chain : chains) chain = __fmaf_rn(chain, one, one);
  }
  float steps = 0;
#pragma unroll
  for (int c = 0; c < kDenseChains; ++c) steps += chains[c] - static_cast<float>(lane_id() + c);
  const unsigned total = __reduce_add_sync(kAllLanes, static_cast<unsigned>(steps));
  if (lane_id() == 0) counts[piece] = total;
}

void dense_work(const Device& device, std::span<std::uint32_t> counts, Stream stream) {
  const CurrentDevice current(device.ordinal);
  const auto pieces = static_cast<std::int64_t>(counts.size());
  launch(dense_work_kernel, thread_per_item(pieces * kWarpThreads), stream, counts.data(), pieces,
         1.0F);
}

}  // namespace embcache::detail::cuda
