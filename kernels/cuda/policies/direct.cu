#include "kernels/cuda/policies/direct.cuh"

#include <bit>

#include "kernels/cuda/backend.h"
#include "kernels/cuda/cache_engine.cuh"

namespace embcache::detail::cuda {
namespace {

class Direct final : public Engine {
 public:
  Direct(const CacheSetup& setup, const CacheArrays& arrays)
      : Engine(setup, arrays),
        auction_{.bids = arrays.bids,
                 .last_stamp = arrays.last_stamp,
                 .position_bits = static_cast<int>(
                     std::bit_width(static_cast<std::uint64_t>(setup.options.max_indices)))} {}

 private:
  PendingSlots update_tags(const BatchView& batch, std::int32_t* slots, Stream stream) override {
    const Grid grid = thread_per_item(batch.indices.size);
    launch(direct_bid_kernel, grid, stream, cache(), batch, auction_, slots);
    launch(direct_insert_kernel, grid, stream, cache(), batch, auction_, slots);
    return {};
  }

  Auction auction_;
};

}  // namespace

std::unique_ptr<CacheEngine> make_direct(const CacheSetup& setup, const CacheArrays& arrays) {
  return std::make_unique<Direct>(setup, arrays);
}

}  // namespace embcache::detail::cuda
