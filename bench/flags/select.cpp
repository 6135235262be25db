// The flags of `bench sparse_ops`.
#include <embcache/types.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "bench/flags/config.h"
#include "bench/flags/shared_options.h"
#include "bench/flags/specs.h"

namespace embcache::bench {
namespace {

constexpr std::int64_t kMaxSelectGroups = 1 << 20;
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

// Returns the groups whose column stride the operator cannot follow, which stay contiguous.
std::vector<std::int64_t> apply_strides(std::string_view text,
                                        std::vector<SelectMatrix>& matrices) {
  const auto strides = pairs_in(kStridesFlag, text);
  if (strides.size() != matrices.size()) {
    refuse("--input-strides has {} pairs, but --input-dims has {}; give one for each group",
           strides.size(), matrices.size());
  }
  std::vector<std::int64_t> packed;
  __int128 elements = 0;
  for (std::int64_t g = 0; g < std::ssize(strides); ++g) {
    SelectMatrix& matrix = matrices[g];
    const auto [row_stride, column_stride] = strides[g];
    if (column_stride == 1 || matrix.columns == 1) {
      matrix.row_stride = row_stride;
    } else {
      packed.push_back(g);
    }
    elements += static_cast<__int128>(matrix.rows - 1) * matrix.row_stride + matrix.columns;
  }
  if (elements > kMaxSelectElements) {
    refuse("--input-strides is too large for memory: the matrices span more than 2^60 elements");
  }
  return packed;
}

std::vector<SelectMatrix> matrices_in(std::string_view dims) {
  std::vector<SelectMatrix> matrices;
  std::int64_t all_rows = 0;
  for (const auto& [rows, columns] : pairs_in(kDimsFlag, dims)) {
    matrices.push_back({rows, columns, columns});
    all_rows += rows;
  }
  if (all_rows > kMaxSelectSpan) {
    refuse("--input-dims is too large for memory: the matrices have more than 2^40 rows");
  }
  return matrices;
}

Options<SelectSpec> select_options() {
  using S = SelectSpec;
  const auto equal = [](Option<S> one) {
    return only_if([](const S& spec) { return spec.jagged.empty(); }, std::move(one));
  };
  return OptionList<S>()
      .add(equal(option("num_groups", &S::num_groups, "Pairs of a matrix and its indices", 1,
                        kMaxSelectGroups)))
      .add(equal(option("num_rows", &S::num_rows, "Rows per matrix", 1, kMaxIndices)))
      .add(equal(option("num_cols", &S::num_cols, "Columns per matrix", 1, kMaxDim)))
      .add(option("num_indices", &S::num_indices, "Indices per group (default: --num-rows)", 1,
                  kMaxIndices))
      .add(option("num_unique_indices", &S::num_unique_indices,
                  "Distinct rows that they name (default: 1024, or as many as there can be)", 1,
                  kMaxIndices))
      .add(option("input_dims", &S::input_dims,
                  "Jagged groups: a JSON list of [rows, columns]; needs --num-indices"))
      .add(option("input_strides", &S::input_strides,
                  "Their [row, column] strides in elements (default: contiguous)"))
      .add(choice("input_precision", &S::dtype, kDTypes, "The type of the matrices"))
      .add(option("sort_indices", &S::sorts_indices,
                  "Sort each group's indices; false shuffles them"))
      .add(index_type_option<S>())
      .add(option("num_warmups", &S::num_warmups, "Untimed calls before the first pass", 0,
                  kMaxBatches))
      .add(option("iters", &S::iters, "Measured calls, each with indices of its own", 1,
                  kMaxBatches))
      .add(&S::timing, timing_options())
      .add(seed_option<S>())
      .add(threads_option());
}

Parameter phase_parameter() {
  return {.name = "phase",
          .kind = Kind::kChoice,
          .fallback = joined(kSelectPhases.all(), ","),
          .help = "The directions to time",
          .choices = kSelectPhases.all()};
}

Parameters seeding_parameters() {
  return {{"manual_seed", Kind::kSwitch, "", "Use --seed, as is the default"},
          {"skip_manual_seed", Kind::kSwitch, "", "Draw a seed, and record it in the results"}};
}

bool draws_seed(const Arguments& arguments) {
  const auto is_last = [&](const Parameter& parameter, bool state) {
    const std::vector<Value> values = values_of(parameter, arguments);
    return !values.empty() && values.back() == Value(state);
  };
  const Parameters seeding = seeding_parameters();
  if (!is_last(seeding[0], false) && !is_last(seeding[1], true)) return false;
  if (arguments.contains("seed") || is_last(seeding[0], true)) {
    refuse("--skip-manual-seed cannot go with --seed or --manual-seed");
  }
  return true;
}

// Empty for equal groups.
std::vector<SelectMatrix> jagged_in(const Arguments& arguments, const Warn& warn) {
  const auto dims = arguments.find("input_dims");
  if (dims == arguments.end()) {
    refuse_any(arguments, {"input_strides"}, "needs --input-dims");
    return {};
  }
  refuse_any(arguments, {"num_groups", "num_rows", "num_cols", "num_unique_indices"},
             "describes equal groups, so it cannot go with --input-dims");
  if (!arguments.contains("num_indices")) {
    refuse("--input-dims needs --num-indices, the number of indices in each group");
  }
  std::vector<SelectMatrix> matrices = matrices_in(dims->second.back());
  const auto strides = arguments.find("input_strides");
  if (strides == arguments.end()) return matrices;

  const std::vector<std::int64_t> packed = apply_strides(strides->second.back(), matrices);
  if (values_of(phase_parameter(), arguments) == std::vector{Value("backward")}) {
    warn("--input-strides does not change the backward phase, whose gradients are contiguous");
  } else if (!packed.empty()) {
    warn(fmt::format(
        "--input-strides: {} of {} groups have a column stride other than 1 (the first is group "
        "{}), which the operator cannot read in place. They are laid out contiguously at set-up, "
        "so the time leaves out the copy that FBGEMM's includes",
        packed.size(), matrices.size(), packed[0]));
  }
  return matrices;
}

}  // namespace

Parameters select_parameters() {
  return concatenated({{phase_parameter()}, parameters_of(select_options()), seeding_parameters()});
}

std::vector<SelectSpec> select_specs(const Arguments& arguments, const Warn& warn) {
  SelectSpec start;
  start.named_by = {"phase"};
  if (draws_seed(arguments)) start.seed = std::random_device()();
  start.jagged = jagged_in(arguments, warn);
  const std::vector<Value> phases = values_of(phase_parameter(), arguments);
  std::vector<SelectSpec> specs;
  for (const SelectSpec& point : sweep(select_options(), arguments, start)) {
    for (const Value& phase : phases) {
      specs.emplace_back(point).is_backward = kSelectPhases[std::get<std::string>(phase)];
    }
  }
  return specs;
}

Config config_of(const SelectSpec& spec) {
  static const Options<SelectSpec> options = select_options();
  Config config;
  write_config(options, spec, config);
  return config;
}

}  // namespace embcache::bench
