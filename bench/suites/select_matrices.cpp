#include "bench/suites/select_matrices.h"

#include <embcache/types.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {
namespace {

// The operator's limit on a stride, and on the rows of all groups.
constexpr std::int64_t kMaxSelectSpan = std::int64_t{1} << 40;
constexpr std::int64_t kMaxSelectElements = std::int64_t{1} << 60;

// A flag that takes a JSON list of pairs of whole numbers.
struct PairFlag {
  struct Part {
    const char* name;
    std::int64_t min;
    std::int64_t max;
  };
  const char* flag;
  const char* example;
  std::array<Part, 2> parts;
};

constexpr PairFlag kDimsFlag = {"--input-dims",
                                "[[27330,96],[4914,96]]",
                                {{{"rows", 1, kMaxIndices}, {"columns", 1, kMaxDim}}}};
constexpr PairFlag kStridesFlag = {
    "--input-strides",
    "[[128,1],[96,1]]",
    {{{"row stride", 0, kMaxSelectSpan}, {"column stride", 0, kMaxSelectSpan}}}};

std::int64_t pair_part_in(const PairFlag& flag, const nlohmann::json& list, std::size_t group,
                          std::size_t which) {
  const PairFlag::Part& part = flag.parts.at(which);
  const nlohmann::json& value = list[group][which];
  // A number past int64 turns negative here.
  const std::int64_t number = value.is_number_integer() ? value.get<std::int64_t>() : -1;
  if (number < part.min || number > part.max) {
    refuse("{}: group {}'s {} must be a whole number from {} to {}, not {}", flag.flag, group,
           part.name, part.min, part.max,
           value.is_structured() ? "a list or an object" : in_quotes(value.dump()));
  }
  return number;
}

std::vector<std::array<std::int64_t, 2>> pairs_in(const PairFlag& flag, std::string_view text) {
  const auto list = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const std::string pair = fmt::format("[{}, {}]", flag.parts[0].name, flag.parts[1].name);
  if (!list.is_array() || list.empty()) {
    refuse("{}: {} is not {}; give one {} per group, such as '{}'", flag.flag, in_quotes(text),
           list.is_discarded() ? "valid JSON" : "a list of pairs", pair, flag.example);
  }
  if (std::ssize(list) > kMaxSelectGroups) {
    refuse("{} has {} groups; there can be at most {}", flag.flag, list.size(), kMaxSelectGroups);
  }
  std::vector<std::array<std::int64_t, 2>> pairs;
  for (std::size_t g = 0; g < list.size(); ++g) {
    if (!list[g].is_array() || list[g].size() != 2) {
      refuse("{}: group {} is not a pair {}, as in '{}'", flag.flag, g, pair, flag.example);
    }
    pairs.push_back({pair_part_in(flag, list, g, 0), pair_part_in(flag, list, g, 1)});
  }
  return pairs;
}

void apply_strides(std::string_view text, JaggedMatrices& jagged) {
  const auto strides = pairs_in(kStridesFlag, text);
  if (strides.size() != jagged.matrices.size()) {
    refuse("--input-strides has {} pairs, but --input-dims has {}; give one for each group",
           strides.size(), jagged.matrices.size());
  }
  __int128 elements = 0;
  for (std::int64_t g = 0; g < std::ssize(strides); ++g) {
    SelectMatrix& matrix = jagged.matrices[g];
    const auto [row_stride, column_stride] = strides[g];
    if (column_stride == 1 || matrix.columns == 1) {
      matrix.row_stride = row_stride;
    } else {
      jagged.packed.push_back(g);
    }
    elements += static_cast<__int128>(matrix.rows - 1) * matrix.row_stride + matrix.columns;
  }
  if (elements > kMaxSelectElements) {
    refuse("--input-strides is too large for memory: the matrices span more than 2^60 elements");
  }
}

}  // namespace

JaggedMatrices jagged_matrices(std::string_view dims, std::optional<std::string_view> strides) {
  JaggedMatrices jagged;
  std::int64_t all_rows = 0;
  for (const auto& [rows, columns] : pairs_in(kDimsFlag, dims)) {
    jagged.matrices.push_back({rows, columns, columns});
    all_rows += rows;
  }
  if (all_rows > kMaxSelectSpan) {
    refuse("--input-dims is too large for memory: the matrices have more than 2^40 rows");
  }
  if (strides) apply_strides(*strides, jagged);
  return jagged;
}

}  // namespace embcache::bench
