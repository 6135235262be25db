#pragma once

#include <embcache/buffer.h>
#include <embcache/tables.h>

#include <cstdint>
#include <span>
#include <vector>

#include "bench/plan/use_log.h"
#include "embcache/detail/tables_layout.h"

namespace embcache::bench::plan {

// When each row was last used, and how many rows have been used since.
class RowHistory {
 public:
  explicit RowHistory(const TablesOptions& tables);

  // Fills in the uses of `batch`, whose number is above those before it.
  void take(const HostBatch& requests, UseBatch& batch);

  void list_rows(std::vector<TableUses>& tables) const;

 private:
  // An epoch is a batch that may still be some row's last. They count from 1.
  struct Entry {
    std::uint64_t tag;  // The key plus 1, or 0 for a free entry.
    std::int64_t lookups;
    std::int32_t epoch;
    std::int32_t use;  // Its place among that batch's uses.
  };

  void take_table(int table, std::span<const std::int64_t> rows, UseBatch& batch);
  Entry* home_of(std::uint64_t tag) const;
  Entry& entry_for(std::uint64_t tag) const;
  void grow();

  void add_epoch(std::int32_t batch);
  void add_rows(std::size_t epoch, std::int64_t rows);
  std::int64_t rows_before(std::size_t epoch) const;
  void drop_empty_epochs();

  detail::TablesLayout layout_;
  // An open hash table, which can be prefetched into and sits on huge pages.
  Buffer memory_;
  std::span<Entry> entries_;
  std::int64_t rows_ = 0;
  std::vector<std::int32_t> epoch_batches_ = {kNeverUsed};
  std::vector<std::int64_t> epoch_rows_ = {0};  // A Fenwick tree of the rows last used in each.
};

}  // namespace embcache::bench::plan
