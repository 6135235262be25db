// What all formats with a column for each table share: from cells to rows in a spool.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/workload/sample_store.h"

namespace embcache::bench {

inline constexpr std::size_t kMaxColumns = 1 << 20;

// A column as the user gives it: by name, or by its number from 1.
struct Column {
  std::string name;  // Empty for a numbered column.
  std::size_t number = 0;

  std::string label() const;
};

struct SamplePlace {
  std::size_t file = 0;  // Among LogOptions::files.
  std::int64_t line = 0;
};

// The cells are those of the chosen columns, and last only for the call.
using TakeSample = std::function<void(SamplePlace, std::span<const std::string_view> cells)>;

// Reads each of the options' files once, and hands on the samples in the files' order.
using ReadSamples = std::function<void(const std::vector<Column>& columns, const TakeSample& take)>;

// A cell is a bag: ids separated by spaces, or a list such as [1, 2]. This applies --columns,
// --order-by, --id-map and --table-rows. Memory follows the distinct ids, and is given back before
// it returns. Throws UsageError naming the file, the line and the cause.
std::unique_ptr<SampleStore> store_columns(const LogOptions& options, const Warn& warn,
                                           const ReadSamples& read);

}  // namespace embcache::bench
