#include "bench/workload/id_table.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "base/error.h"

namespace embcache::bench {

static_assert(std::endian::native == std::endian::little, "Key::packed overlaps its loads");

std::size_t IdTable::slots_for_one_more() const {
  constexpr std::size_t kFewestSlots = 32;
  // While a table is small, mispredicted probes cost more than room does.
  const std::size_t full_eighths = slots_.size() < (1 << 16) ? 2 : 5;
  const bool is_crowded = (size_ + 1) * 8 > slots_.size() * full_eighths;
  return is_crowded ? std::max(2 * slots_.size(), kFewestSlots) : slots_.size();
}

// Growing doubles, and holds the old beside the new.
std::size_t IdTable::bytes_to_insert(const Key& key) const {
  const std::size_t slots = slots_for_one_more();
  return (slots - slots_.size()) * sizeof(Slot) * 3 / 2 + 2 * key.text_.size();
}

void IdTable::insert(const Key& key, std::uint32_t number) {
  if (size_ == kMaxIds) refuse("a table can have at most {} distinct ids", kMaxIds);
  if (const std::size_t slots = slots_for_one_more(); slots > slots_.size()) {
    for (const Slot& slot : std::exchange(slots_, empty_slots(slots))) {
      if (slot.tag != 0) place(slot);
    }
  }
  place({key.text_.empty() ? key.word_ : texts_.size(), key.tag_, number});
  if (!key.text_.empty()) texts_.append(key.text_).push_back('\0');
  ++size_;
}

// Random slots miss the TLB on every access with 4 KiB pages. A refusal costs speed only.
std::vector<IdTable::Slot> IdTable::empty_slots(std::size_t count) {
  constexpr std::size_t kHugePageBytes = 2 << 20;
  std::vector<Slot> slots;
  slots.reserve(count);
  void* start = slots.data();
  std::size_t bytes = count * sizeof(Slot);
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % kHugePageBytes, MADV_HUGEPAGE);
  }
  slots.resize(count);
  return slots;
}

void IdTable::place(const Slot& slot) {
  std::size_t at = home_of(slot.tag);
  while (slots_[at].tag != 0) at = (at + 1) & (slots_.size() - 1);
  slots_[at] = slot;
}

}  // namespace embcache::bench
