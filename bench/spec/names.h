// What flags, keywords and results call the values of an enum.
#pragma once

#include <embcache/tables.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace embcache::bench {

// An entry has a `name` and a `value`.
template <typename Entry, std::size_t kCount>
struct NameTable {
  std::array<Entry, kCount> entries;

  std::vector<std::string> all() const {
    std::vector<std::string> names;
    names.reserve(kCount);
    for (const Entry& entry : entries) names.emplace_back(entry.name);
    return names;
  }

  auto operator[](std::string_view name) const {
    const auto entry = std::ranges::find(entries, name, &Entry::name);
    if (entry == entries.end()) throw std::logic_error("no value named " + std::string(name));
    return entry->value;
  }

  const Entry& entry_of(decltype(Entry::value) value) const {
    const auto entry = std::ranges::find(entries, value, &Entry::value);
    if (entry == entries.end()) throw std::logic_error("a value has no name");
    return *entry;
  }

  std::string name_of(decltype(Entry::value) value) const {
    return std::string(entry_of(value).name);
  }
};

template <typename Entry, std::size_t kCount>
NameTable(std::array<Entry, kCount>) -> NameTable<Entry, kCount>;

template <typename T>
struct Named {
  std::string_view name;
  T value;
};

template <typename T, std::size_t kCount>
using Names = NameTable<Named<T>, kCount>;

inline constexpr Names<DType, 3> kDTypes = {
    {{{"fp32", DType::kFp32}, {"fp16", DType::kFp16}, {"bf16", DType::kBf16}}}};

inline constexpr Names<DType, 7> kRowTypes = {{{{"fp32", DType::kFp32},
                                                {"fp16", DType::kFp16},
                                                {"bf16", DType::kBf16},
                                                {"fp8", DType::kFp8},
                                                {"int8", DType::kInt8},
                                                {"int4", DType::kInt4},
                                                {"int2", DType::kInt2}}}};

inline constexpr Names<Placement, 3> kPlacements = {{{{"host", Placement::kHost},
                                                      {"managed", Placement::kManaged},
                                                      {"device", Placement::kDevice}}}};

}  // namespace embcache::bench
