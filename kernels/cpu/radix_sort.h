#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "embcache/detail/arithmetic.h"

namespace embcache::detail::cpu {

// Sorts by a key in [0, limit), and ends in `items` or in `spare`. Items with one key must come by
// rising `position`, and stay so.
template <auto kKey, typename Item>
std::span<Item> radix_sort(std::span<Item> items, Item* spare, std::int64_t limit) {
  constexpr std::size_t kFewestForRadix = 128;
  constexpr int kMostDigitBits = 11;
  if (items.size() < kFewestForRadix) {
    std::ranges::sort(items, {},
                      [](const Item& item) { return std::pair(item.*kKey, item.position); });
    return items;
  }
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(limit - 1) | 1));
  const auto digit_bits = static_cast<int>(ceil_div(bits, ceil_div(bits, kMostDigitBits)));
  const int digits = 1 << digit_bits;
  std::array<std::uint32_t, 1 << kMostDigitBits> next;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto digit_of = [&](const Item& item) { return item.*kKey >> shift & (digits - 1); };
    std::fill_n(next.begin(), digits, 0);
    for (const Item& item : items) ++next[digit_of(item)];
    std::exclusive_scan(next.begin(), next.begin() + digits, next.begin(), 0U);
    for (const Item& item : items) spare[next[digit_of(item)]++] = item;
    items = {std::exchange(spare, items.data()), items.size()};
  }
  return items;
}

}  // namespace embcache::detail::cpu
