#pragma once

#include "kernels/backend.h"
#include "kernels/cuda/cache_steps.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/resolve.cuh"

namespace embcache::detail::cuda {

// A prefetch: the policy updates the tags, the admitted rows are copied, and every index gets its
// slot. Grids are sized for the length of the index buffer, so no launch depends on a batch's data.
class Engine : public CacheEngine {
 public:
  void fill(const BatchView& batch, std::int32_t* slots, Stream stream) final;
  void assign_slots(const BatchView& /*batch*/, std::int32_t* /*slots*/,
                    Stream /*stream*/) override {}
  void map_keys(const BatchView& batch, std::int64_t* keys, Stream stream) final;
  void probe(const BatchView& batch, std::int32_t* slots, Probe which, Stream stream) final;
  void flush(Stream stream) final;
  void announce(const BatchView& /*batch*/, Stream /*stream*/) override {}
  void write_back_staged(Stream stream) final;

  const CacheView& cache() const { return cache_; }

 protected:
  Engine(const CacheSetup& setup, const CacheArrays& arrays);

  // Its first kernel calls begin_batch. It stamps the hits, and admits keys through `insert`.
  // Indices get their slots here, or are left pending, or else wait for assign_slots.
  virtual PendingSlots update_tags(const BatchView& batch, std::int32_t* slots, Stream stream) = 0;

  void probe_all(const CacheView& cache, const BatchView& batch, std::int32_t* slots,
                 Stream stream) const;

  int ordinal() const { return ordinal_; }
  const ResidentGrid& resident_grid() const { return resident_grid_; }

 private:
  int ordinal_;
  std::int64_t slots_;
  ResidentGrid resident_grid_;
  std::int64_t copy_blocks_;
  CacheView cache_;
};

}  // namespace embcache::detail::cuda
