#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/file.h"
#include "bench/workload/workload.h"

namespace embcache::bench::tensors {

// Samples in a temporary file, as blocks that are each laid out like a batch. Any run of samples
// takes two reads for each table and block, and a whole block two in all.
class BlockSpool {
 public:
  // Gives a table's rows in the block, from its `first`. It may be asked twice for the same.
  using Rows =
      std::function<void(std::int64_t table, std::int64_t first, std::span<std::int64_t> rows)>;

  explicit BlockSpool(std::int64_t tables) : tables_(tables) {}

  // `offsets` are those of a HostBatch.
  void append(std::span<const std::int64_t> offsets, const Rows& rows);

  std::int64_t samples() const { return samples_; }

  // As in SampleStore.
  std::int64_t indices_in(std::int64_t begin, std::int64_t end) const;
  void read(std::int64_t begin, std::int64_t end, HostBatch& batch) const;

 private:
  struct Block {
    std::int64_t first_sample;
    std::int64_t samples;
    std::int64_t offsets_at;
    std::int64_t rows_at;
    bool is_wide = false;  // Its rows take 64 bits, not 32.
  };

  // False if a row does not fit a T.
  template <typename T>
  bool write_rows(const Block& block, std::span<const std::int64_t> offsets, const Rows& rows);
  void write_totals(const Block& block, std::span<const std::int64_t> offsets);
  std::int64_t indices_before(std::int64_t sample) const;

  // `offsets` has one more entry than there are bags. The first says where their rows go.
  void read_bags(const Block& block, std::int64_t first_bag, std::span<std::int64_t> offsets,
                 std::span<std::int64_t> indices) const;

  std::int64_t tables_;
  std::int64_t samples_ = 0;
  std::int64_t bytes_ = 0;
  std::vector<Block> blocks_;
  TempFile file_;
  TempFile totals_;  // For each sample, the indices up to and including it.
};

}  // namespace embcache::bench::tensors
