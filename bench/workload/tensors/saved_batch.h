#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "bench/workload/tensors/tensor.h"

namespace embcache::bench::tensors {

// The tensors of one batch, checked against each other. Bags run table by table, as in FBGEMM.
class SavedBatch {
 public:
  // `tables` is their number as the user gave it, or 0. Throws UsageError.
  SavedBatch(const SavedTensors& saved, std::int64_t tables);

  std::int64_t tables() const { return tables_; }
  std::int64_t samples() const { return bags_ / tables_; }

  // As our writer records them. Otherwise there are no table sizes, and one batch, or none for an
  // array of samples by tables.
  const std::vector<std::int64_t>& table_rows() const { return table_rows_; }
  const std::vector<std::int64_t>& batch_sizes() const { return batch_sizes_; }

  Integers& indices() { return indices_; }

  // Where bags start in indices(). The bag after the last starts at their end.
  void read_starts(std::int64_t first_bag, std::span<std::int64_t> starts) const;

 private:
  void find_starts(const SavedTensors& saved);
  void count_tables(const SavedTensors& saved, std::int64_t given);
  void read_sizes(const SavedTensors& saved);

  Integers indices_;
  std::int64_t bags_ = 0;
  std::int64_t tables_ = 0;
  std::optional<TempFile> starts_;  // None where each bag is one index.
  std::vector<std::int64_t> table_rows_;
  std::vector<std::int64_t> batch_sizes_;
};

// Of all tables together.
std::int64_t bags_in(const SavedTensors& saved);

// Empty where only flat offsets or lengths were saved.
std::optional<std::int64_t> stated_tables(const SavedTensors& saved);

// What --tables picks: numbers from 0 and ranges, in any order and with repeats, as FBGEMM allows.
// No text picks all.
std::vector<std::int64_t> picked_tables(std::string_view text, std::int64_t tables);

}  // namespace embcache::bench::tensors
