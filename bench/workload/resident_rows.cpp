#include "bench/workload/resident_rows.h"

#include <bit>

#include "embcache/detail/arithmetic.h"

namespace embcache::bench {

ResidentRows::ResidentRows(std::int64_t tables, std::int64_t slots)
    : slots_(slots), buckets_(std::bit_ceil(2 * slots_.size()), kNone), slots_of_(tables) {}

std::size_t ResidentRows::bucket_of(std::int64_t table, std::int64_t row) const {
  return detail::mix(table * 0x9E3779B97F4A7C15ULL + row) & (buckets_.size() - 1);
}

bool ResidentRows::contains(std::int64_t table, std::int64_t row) const {
  for (std::int32_t slot = buckets_[bucket_of(table, row)]; slot != kNone;
       slot = slots_[slot].next) {
    if (slots_[slot].row == row && slots_[slot].table == table) return true;
  }
  return false;
}

void ResidentRows::put(std::int32_t slot, std::int64_t table, std::int64_t row) {
  if (slots_[slot].row == row && slots_[slot].table == table) return;
  if (slots_[slot].table != kNone) evict(slot);
  std::int32_t& first = buckets_[bucket_of(table, row)];
  slots_[slot] = {.row = row,
                  .table = static_cast<std::int32_t>(table),
                  .next = first,
                  .place = static_cast<std::int32_t>(count(table))};
  first = slot;
  slots_of_[table].push_back(slot);
}

void ResidentRows::evict(std::int32_t slot) {
  const Slot old = slots_[slot];
  std::int32_t* link = &buckets_[bucket_of(old.table, old.row)];
  while (*link != slot) link = &slots_[*link].next;
  *link = old.next;

  std::vector<std::int32_t>& list = slots_of_[old.table];
  list[old.place] = list.back();
  slots_[list.back()].place = old.place;
  list.pop_back();
}

}  // namespace embcache::bench
