#include "bench/workload/workload.h"

#include <algorithm>

#include "base/error.h"
#include "embcache/detail/arithmetic.h"

namespace embcache::bench {

HostBatch equal_bags(std::int64_t bags, std::int64_t bag_size) {
  HostBatch batch = {.indices = std::vector<std::int64_t>(bags * bag_size)};
  for (std::int64_t bag = 0; bag <= bags; ++bag) batch.offsets.push_back(bag * bag_size);
  return batch;
}

HostBatch room_for_batch(const WorkloadShape& shape) {
  HostBatch batch;
  batch.indices.reserve(shape.max_indices);
  batch.offsets.reserve(shape.max_samples * shape.table_rows.size() + 1);
  return batch;
}

std::size_t batch_bytes_of(const WorkloadShape& shape) {
  return (shape.max_indices + shape.max_samples * shape.table_rows.size() + 1) *
         sizeof(std::int64_t);
}

void check_batches(std::span<const HostBatch> batches, std::span<const std::int64_t> table_rows) {
  for (std::size_t b = 0; b < batches.size(); ++b) {
    const auto& [indices, offsets] = batches[b];
    if (offsets.empty() || (offsets.size() - 1) % table_rows.size() != 0) {
      refuse("batch {} has {} offsets; {} tables need a multiple of {}, and one more", b,
             offsets.size(), table_rows.size(), table_rows.size());
    }
    if (offsets.front() != 0 || offsets.back() != std::ssize(indices) ||
        !std::ranges::is_sorted(offsets)) {
      refuse("batch {} has broken offsets; they must rise from 0 to its {} indices", b,
             indices.size());
    }
    const std::size_t samples = (offsets.size() - 1) / table_rows.size();
    for (std::size_t t = 0; t < table_rows.size(); ++t) {
      for (std::int64_t i = offsets[t * samples]; i < offsets[(t + 1) * samples]; ++i) {
        if (indices[i] < table_rows[t]) continue;
        refuse("batch {} has index {} in table {}, which has {} rows", b, indices[i], t,
               table_rows[t]);
      }
    }
  }
}

WorkloadHash::WorkloadHash(std::span<const std::int64_t> table_rows, std::int64_t warmup_batches)
    : hash_(warmup_batches) {
  absorb(table_rows);
}

void WorkloadHash::add(const HostBatch& batch) {
  absorb(batch.offsets);
  absorb(batch.indices);
}

void WorkloadHash::absorb(std::span<const std::int64_t> values) {
  // A sum of position-dependent terms has no chain of multiplies to wait for.
  std::uint64_t sum = values.size();
  std::uint64_t salt = 0;
  for (const std::int64_t value : values) {
    sum += detail::mix(static_cast<std::uint64_t>(value) + (salt += 0x9E3779B97F4A7C15ULL));
  }
  hash_ = detail::mix(hash_ + 1) ^ sum;
}

std::string WorkloadHash::text() const { return fmt::format("{:016x}", hash_); }

std::string hash_of(std::span<const HostBatch> batches, std::span<const std::int64_t> table_rows,
                    std::int64_t warmup_batches) {
  WorkloadHash hash(table_rows, warmup_batches);
  for (const HostBatch& batch : batches) hash.add(batch);
  return hash.text();
}

}  // namespace embcache::bench
