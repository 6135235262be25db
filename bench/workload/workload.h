#pragma once

#include <embcache/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace embcache::bench {

// An embcache::Batch in host memory.
struct HostBatch {
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> offsets;

  Batch view() const {
    return {{indices.data(), indices.size()}, {offsets.data(), offsets.size()}};
  }

  std::int64_t samples(std::size_t tables) const {
    return static_cast<std::int64_t>((offsets.size() - 1) / tables);
  }
};

// Bags of one size, with every index still 0.
HostBatch equal_bags(std::int64_t bags, std::int64_t bag_size);

// What is known of a workload before it is built: enough to size a cache and to count memory.
struct WorkloadShape {
  std::vector<std::int64_t> table_rows;
  std::int64_t batches = 0;
  std::int64_t indices = 0;
  std::int64_t offsets = 0;
  std::int64_t max_indices = 0;  // In one batch.
  std::int64_t max_samples = 0;
};

// An empty batch that can take any of the workload's without growing, and its size.
HostBatch room_for_batch(const WorkloadShape& shape);
std::size_t batch_bytes_of(const WorkloadShape& shape);

// Throws UsageError at the first broken offset or index past its table.
void check_batches(std::span<const HostBatch> batches, std::span<const std::int64_t> table_rows);

// Tells whether two runs saw the same requests, and measured the same ones.
class WorkloadHash {
 public:
  WorkloadHash(std::span<const std::int64_t> table_rows, std::int64_t warmup_batches);

  void add(const HostBatch& batch);
  std::string text() const;

 private:
  void absorb(std::span<const std::int64_t> values);

  std::uint64_t hash_;
};

std::string hash_of(std::span<const HostBatch> batches, std::span<const std::int64_t> table_rows,
                    std::int64_t warmup_batches = 0);

}  // namespace embcache::bench
