// Appends to a list in global memory. Its length is one word, on which all atomics queue, so a
// block takes its places together.
#pragma once

#include "kernels/cuda/warp.cuh"

namespace embcache::detail::cuda {

// Block-wide. Each warp gets `count` places at the end of a list of `*length`, and learns the
// first.
__device__ __forceinline__ unsigned take_places_in_block(unsigned* length, unsigned count) {
  struct Places {
    unsigned of_warp[kBlockWarps];
    unsigned first;
  };
  Places& places = block_shared<Places>();
  if (lane_id() == 0) places.of_warp[warp_in_block()] = count;
  __syncthreads();
  unsigned before = 0;
  unsigned total = 0;
#pragma unroll
  for (int warp = 0; warp < kBlockWarps; ++warp) {
    if (warp == warp_in_block()) before = total;
    total += places.of_warp[warp];
  }
  if (threadIdx.x == 0) places.first = total > 0 ? atomicAdd(length, total) : 0;
  __syncthreads();
  return places.first + before;
}

// Block-wide. Each thread with `takes` gets a place of its own.
__device__ __forceinline__ unsigned take_place_in_block(unsigned* length, bool takes) {
  const unsigned takers = __ballot_sync(kAllLanes, takes);
  return take_places_in_block(length, __popc(takers)) + lanes_below(takers);
}

// For warps that add at their own pace. Each holds up to 32 items in shared memory, and goes to the
// list by itself only when it has more. A kernel has one list of each Item.
template <typename Item>
class BlockList {
 public:
  __device__ __forceinline__ BlockList(Item* items, unsigned* length)
      : items_(items), length_(length) {}

  // Warp-wide.
  __device__ __forceinline__ void add(const Item& item, bool adds) {
    const unsigned adding = __ballot_sync(kAllLanes, adds);
    if (held_ + __popc(adding) > kWarpThreads) {
      unsigned first = 0;
      if (lane_id() == 0) first = atomicAdd(length_, held_);
      write_out(__shfl_sync(kAllLanes, first, 0));
    }
    if (adds) of_warp()[held_ + lanes_below(adding)] = item;
    held_ += __popc(adding);
  }

  // Block-wide, and last.
  __device__ __forceinline__ void flush() { write_out(take_places_in_block(length_, held_)); }

 private:
  struct Held {
    Item items[kBlockWarps][kWarpThreads];
  };
  static __device__ __forceinline__ Item* of_warp() {
    return block_shared<Held>().items[warp_in_block()];
  }

  __device__ __forceinline__ void write_out(unsigned first) {
    if (held_ == 0) return;
    __syncwarp();
    if (lane_id() < held_) items_[first + lane_id()] = of_warp()[lane_id()];
    __syncwarp();
    held_ = 0;
  }

  Item* items_;
  unsigned* length_;
  int held_ = 0;
};

}  // namespace embcache::detail::cuda
