#include <algorithm>
#include <random>

#include "base/error.h"
#include "bench/suites/parameters.h"
#include "bench/suites/select_trial.h"
#include "bench/sweep/sweep.h"

namespace embcache::bench {
namespace {

constexpr std::int64_t kUniqueIndices = 1024;

const std::initializer_list<std::string_view> kEqualGroupNames = {"num_groups", "num_rows",
                                                                  "num_cols", "num_unique_indices"};

// The names and defaults are those of FBGEMM's group-index-select-2d-bench.
Parameters shape_parameters() {
  return {
      {"num_groups", Kind::kInteger, "32", "Pairs of a matrix and its indices", 1,
       kMaxSelectGroups},
      {"num_rows", Kind::kInteger, "4096", "Rows per matrix", 1, kMaxIndices},
      {"num_cols", Kind::kInteger, "512", "Columns per matrix", 1, kMaxDim},
      {"num_indices", Kind::kInteger, "", "Indices per group (default: --num-rows)", 1,
       kMaxIndices},
      {"num_unique_indices", Kind::kInteger, "",
       "Distinct rows that they name (default: 1024, or as many as there can be)", 1, kMaxIndices},
      {"input_dims", Kind::kText, "",
       "Jagged groups: a JSON list of [rows, columns]; needs --num-indices"},
      {"input_strides", Kind::kText, "",
       "Their [row, column] strides in elements (default: contiguous)"},
      {.name = "input_precision",
       .kind = Kind::kChoice,
       .fallback = "fp32",
       .help = "The type of the matrices",
       .choices = kDTypes.all()},
      {"sort_indices", Kind::kSwitch, "true", "Sort each group's indices; false shuffles them"},
      index_type_parameter("int32"),
      {"num_warmups", Kind::kInteger, "50", "Untimed calls before the first pass", 0, kMaxBatches},
      {"iters", Kind::kInteger, "100", "Measured calls, each with indices of its own", 1,
       kMaxBatches},
      repetitions_parameter(),
      flush_parameter(),
      launch_gaps_parameter(),
      seed_parameter(),
      threads_parameter()};
}

Parameter phase_parameter() {
  return {.name = "phase",
          .kind = Kind::kChoice,
          .fallback = "forward,backward",
          .help = "The directions to time",
          .choices = {"forward", "backward"}};
}

Parameters seeding_parameters() {
  return {{"manual_seed", Kind::kSwitch, "", "Use --seed, as is the default"},
          {"skip_manual_seed", Kind::kSwitch, "", "Draw a seed, and record it in the results"}};
}

Arguments with_seed_drawn(Arguments arguments) {
  const Config seeding = Sweep(seeding_parameters(), arguments).configs().back();
  if (!seeding.is_on("skip_manual_seed") &&
      (!seeding.has("manual_seed") || seeding.is_on("manual_seed"))) {
    return arguments;
  }
  if (arguments.contains("seed") || seeding.is_on("manual_seed")) {
    refuse("--skip-manual-seed cannot go with --seed or --manual-seed");
  }
  arguments["seed"] = {std::to_string(std::random_device()())};
  return arguments;
}

// Empty for equal groups.
std::vector<SelectMatrix> jagged_in(const Arguments& arguments, const Warn& warn) {
  const auto dims = arguments.find("input_dims");
  if (dims == arguments.end()) {
    refuse_any(arguments, {"input_strides"}, "needs --input-dims");
    return {};
  }
  refuse_any(arguments, kEqualGroupNames,
             "describes equal groups, so it cannot go with --input-dims");
  if (!arguments.contains("num_indices")) {
    refuse("--input-dims needs --num-indices, the number of indices in each group");
  }
  const auto strides = arguments.find("input_strides");
  if (strides == arguments.end()) return jagged_matrices(dims->second.back(), {}).matrices;

  const auto [matrices, packed] = jagged_matrices(dims->second.back(), strides->second.back());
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

void settle_equal_groups(Config& config, SelectOptions& options) {
  const std::int64_t rows = config.integer("num_rows");
  const std::int64_t columns = config.integer("num_cols");
  config.set_default("num_indices", rows);
  const std::int64_t most_unique = std::min(rows, config.integer("num_indices"));
  config.set_default("num_unique_indices", std::min(kUniqueIndices, most_unique));
  options.groups = config.integer("num_groups");
  options.matrices = {{rows, columns, columns}};
  options.unique_indices = config.integer("num_unique_indices");
  if (*options.unique_indices > most_unique) {
    refuse(
        "--num-unique-indices {} is more than the {} that --num-rows {} and --num-indices {} allow",
        *options.unique_indices, most_unique, rows, config.integer("num_indices"));
  }
  // This and the bound on indices also keep the memory bill within 64 bits.
  if (options.groups * rows > std::int64_t{1} << 40) {
    refuse("--num-groups {} x --num-rows {} is too large for memory", options.groups, rows);
  }
}

SelectOptions settle(Config& config, const std::vector<SelectMatrix>& jagged) {
  SelectOptions options = {.is_backward = config.text("phase") == "backward",
                           .dtype = kDTypes[config.text("input_precision")],
                           .groups = std::ssize(jagged),
                           .matrices = jagged,
                           .sorts_indices = config.is_on("sort_indices"),
                           .is_int64 = is_int64(config),
                           .batches = config.integer("iters"),
                           .warmups = config.integer("num_warmups"),
                           .seed = config.integer("seed")};
  if (jagged.empty()) {
    settle_equal_groups(config, options);
  } else {
    for (const std::string_view name : kEqualGroupNames) config.erase(name);
  }
  options.indices = config.integer("num_indices");
  if (options.groups * options.indices > kMaxIndices) {
    refuse("{} x --num-indices {} is too large for memory: a call takes at most {} indices",
           jagged.empty() ? fmt::format("--num-groups {}", options.groups)
                          : fmt::format("--input-dims with {} groups", options.groups),
           options.indices, kMaxIndices);
  }
  return options;
}

void run_job(const SelectOptions& options, Job& job, Round round, const Run& run) {
  const Device device = run.machine.device(threads_of(job.result.config));
  WorkloadSummary summary;
  const auto trial = make_select_trial(options, device, run.machine.stream(), summary);
  job.result.workload = summary;
  run_trial(*trial, job, round, run);
}

std::vector<Job> plan_sparse_ops(const Arguments& arguments, const Run& run) {
  const Sweep sweep(shape_parameters(), with_seed_drawn(arguments));
  const std::vector<SelectMatrix> jagged = jagged_in(arguments, run.warn);
  std::vector<Job> jobs;
  for (const Config& shape : sweep.configs()) {
    for (const Value& phase : values_of(phase_parameter(), arguments)) {
      Config config = shape;
      config.set("phase", phase);
      const SelectOptions options = settle(config, jagged);
      jobs.push_back(
          {.result = {.name = "sparse_ops" + name_part(config, "phase") + sweep.name_suffix(config),
                      .config = config,
                      .memory = select_memory_need(options, run.machine, threads_of(config))},
           .run = [=](Job& job, Round round, const Run& run) {
             run_job(options, job, round, run);
           }});
      settle_flush(run.machine, jobs.back().result);
    }
  }
  return jobs;
}

}  // namespace

Suite sparse_ops_suite() {
  return {
      .command = "bench sparse_ops",
      .summary = "Time group-index-select-2d, forward and backward",
      .example = "--num-cols 64:512:x2 --input-precision fp32,fp16 --iters 20 --kineto",
      .is_timed = true,
      .parameters = concatenated({{phase_parameter()}, shape_parameters(), seeding_parameters()}),
      .plan = plan_sparse_ops};
}

}  // namespace embcache::bench
