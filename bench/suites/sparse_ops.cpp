// `bench sparse_ops`: group-index-select-2d, forward and backward.
#include <embcache/group_index_select.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "bench/flags/config.h"
#include "bench/run/trial.h"
#include "bench/suites/suites.h"
#include "bench/workload/device_indices.h"
#include "bench/workload/pattern_rows.h"
#include "bench/workload/random.h"
#include "embcache/detail/arithmetic.h"
#include "embcache/detail/parallel.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

struct SelectOptions {
  bool is_backward = false;
  DType dtype = DType::kFp32;
  std::int64_t groups = 1;
  std::vector<SelectMatrix> matrices;  // One for all groups, or one for each.
  std::int64_t indices = 1;            // Per group.
  // FBGEMM's rule for equal groups. Without it, indices are uniform over all rows.
  std::optional<std::int64_t> unique_indices;
  bool sorts_indices = true;
  bool is_int64 = false;
  std::int64_t batches = 1;
  std::int64_t warmups = 0;
  std::int64_t seed = 0;

  const SelectMatrix& matrix(std::int64_t group) const {
    return matrices[matrices.size() > 1 ? group : 0];
  }
};

// Where the groups lie in one source buffer and one destination buffer.
struct SelectLayout {
  explicit SelectLayout(const SelectOptions& options)
      : element_bytes(detail::element_bytes(options.dtype)) {
    // As if each were an allocation of its own: an odd width must not misalign the next group.
    constexpr std::int64_t kAlignment = 256;
    for (std::int64_t g = 0; g < options.groups; ++g) {
      const auto [rows, columns, row_stride] = options.matrix(g);
      // Both gradients are contiguous, whatever the input is.
      const SelectGroup& group = groups.emplace_back(
          SelectGroup{.source_rows = options.is_backward ? options.indices : rows,
                      .destination_rows = options.is_backward ? rows : options.indices,
                      .columns = columns,
                      .source_stride = options.is_backward ? columns : row_stride,
                      .destination_stride = columns});
      source_starts.push_back(source_bytes);
      destination_starts.push_back(destination_bytes);
      source_bytes += detail::round_up(pattern_rows(g) * row_bytes(g), kAlignment);
      destination_bytes += detail::round_up(group.destination_rows * row_bytes(g), kAlignment);
    }
  }

  std::int64_t row_bytes(std::int64_t g) const { return groups[g].columns * element_bytes; }

  // A source's memory holds this many rows of the pattern back to back, and the stride cuts the
  // matrix's rows out of them. So padding holds values too, and a wrong stride cannot pass.
  std::int64_t pattern_rows(std::int64_t g) const {
    const SelectGroup& group = groups[g];
    return detail::ceil_div((group.source_rows - 1) * group.source_stride, group.columns) + 1;
  }

  std::int64_t element_bytes;
  std::vector<SelectGroup> groups;  // Without their pointers.
  std::vector<std::size_t> source_starts;
  std::vector<std::size_t> destination_starts;
  std::size_t source_bytes = 0;
  std::size_t destination_bytes = 0;
};

// With `unique_indices`, each of that many first rows once, and the rest drawn from among them.
void draw_indices(const SelectOptions& options, std::int64_t rows, Random random,
                  std::span<std::int64_t> indices) {
  const std::int64_t certain = options.unique_indices.value_or(0);
  std::iota(indices.begin(), indices.begin() + certain, 0);
  for (std::int64_t& index : indices.subspan(certain)) {
    index = random.below(options.unique_indices.value_or(rows));
  }
  if (options.sorts_indices) {
    std::ranges::sort(indices);
    return;
  }
  for (std::int64_t i = std::ssize(indices) - 1; i > 0; --i) {
    std::swap(indices[i], indices[random.below(i + 1)]);
  }
}

// A group is a table with one bag.
std::vector<HostBatch> make_batches(const SelectOptions& options, int threads) {
  std::vector<HostBatch> batches(options.batches, equal_bags(options.groups, options.indices));
  detail::cpu::parallel_for(threads, options.batches, [&](std::int64_t b) {
    for (std::int64_t g = 0; g < options.groups; ++g) {
      draw_indices(options, options.matrix(g).rows, Random(Random::kSelect, {options.seed, b, g}),
                   std::span(batches[b].indices).subspan(g * options.indices, options.indices));
    }
  });
  return batches;
}

class SelectTrial final : public Trial {
 public:
  SelectTrial(const SelectOptions& options, const Device& device, Stream stream)
      : options_(options),
        layout_(options),
        stream_(stream),
        pattern_(options.dtype,
                 std::ranges::max(options.matrices, {}, &SelectMatrix::columns).columns,
                 options.seed),
        batches_(make_batches(options, device.threads)),
        indices_(device, batches_, &HostBatch::indices, options.is_int64),
        source_(device, Placement::kDevice, layout_.source_bytes),
        destination_(device, Placement::kDevice, layout_.destination_bytes) {
    std::vector<SelectGroup> groups = layout_.groups;
    for (std::int64_t g = 0; g < options.groups; ++g) {
      std::byte* source = source_.data() + layout_.source_starts[g];
      pattern_.upload(device, source, g, layout_.pattern_rows(g), groups[g].columns);
      groups[g].source = source;
      groups[g].destination = destination_.data() + layout_.destination_starts[g];
    }
    if (options.is_backward) {
      backward_.emplace(device, options.dtype, groups);
      workspace_ = Buffer(device, Placement::kDevice,
                          GroupIndexSelectBackward::workspace_bytes(device, groups));
    } else {
      forward_.emplace(device, options.dtype, groups);
    }
    for (std::int64_t call = 0; call < options.warmups; ++call) run(0, call % options.batches);
  }

  WorkloadSummary summary() const {
    std::vector<std::int64_t> rows(options_.groups);
    for (std::int64_t g = 0; g < options_.groups; ++g) rows[g] = options_.matrix(g).rows;
    return {hash_of(batches_, rows), options_.batches,
            options_.batches * options_.groups * options_.indices};
  }

  std::vector<std::string> stages() const override {
    return {options_.is_backward ? "backward" : "forward"};
  }

  bool reports_stages() const override { return false; }

  std::int64_t batches() const override { return options_.batches; }

  void rewind() override {}

  void run(std::size_t /*stage*/, std::int64_t batch) override {
    if (forward_) {
      forward_->run(indices_[batch], stream_);
    } else {
      backward_->run(indices_[batch], workspace_.as<std::byte>(), stream_);
    }
  }

  std::span<std::byte> output() const override { return destination_.as<std::byte>(); }

  std::optional<std::string> find_mismatch(std::int64_t batch,
                                           std::span<const std::byte> output) override {
    for (std::int64_t g = 0; g < options_.groups; ++g) {
      const auto indices =
          std::span(batches_[batch].indices).subspan(g * options_.indices, options_.indices);
      const std::byte* rows = &output[layout_.destination_starts[g]];
      if (const auto row = forward_ ? wrong_copy(g, indices, rows) : wrong_sum(g, indices, rows)) {
        return fmt::format("group {}, row {}", g, *row);
      }
    }
    return std::nullopt;
  }

  // A source row is read for each index, and every destination row is written.
  void add_rates(const Ceilings& ceilings, Result& result) const override {
    std::int64_t bytes = 0;
    for (std::int64_t g = 0; g < options_.groups; ++g) {
      bytes += (options_.indices + layout_.groups[g].destination_rows) * layout_.row_bytes(g);
    }
    add_bandwidth(result, "select", static_cast<double>(bytes), *result.time, "copy",
                  ceilings.copy);
  }

 private:
  std::optional<std::int64_t> wrong_copy(std::int64_t group, std::span<const std::int64_t> indices,
                                         const std::byte* rows) const {
    const std::int64_t row_bytes = layout_.row_bytes(group);
    const std::int64_t pitch = options_.matrix(group).row_stride * layout_.element_bytes;
    for (std::int64_t row = 0; row < std::ssize(indices); ++row, rows += row_bytes) {
      // The end of one row of the pattern, and the start of the next.
      const std::int64_t first = indices[row] * pitch / row_bytes;
      const std::int64_t skipped = indices[row] * pitch % row_bytes;
      const std::int64_t head = row_bytes - skipped;
      if (std::memcmp(rows, pattern_.bytes(group, first) + skipped, head) != 0 ||
          std::memcmp(rows + head, pattern_.bytes(group, first + 1), skipped) != 0) {
        return row;
      }
    }
    return std::nullopt;
  }

  std::optional<std::int64_t> wrong_sum(std::int64_t group, std::span<const std::int64_t> indices,
                                        const std::byte* rows) const {
    std::vector<std::int64_t> sources(indices.size());
    std::iota(sources.begin(), sources.end(), 0);
    std::ranges::stable_sort(sources, {}, [&](std::int64_t source) { return indices[source]; });
    auto next = sources.begin();
    std::vector<float> sums;
    std::vector<std::byte> expected(layout_.row_bytes(group));
    for (std::int64_t row = 0; row < options_.matrix(group).rows; ++row) {
      sums.assign(options_.matrix(group).columns, 0);
      for (; next != sources.end() && indices[*next] == row; ++next) {
        const float* values = pattern_.values(group, *next);
        for (std::size_t column = 0; column < sums.size(); ++column) sums[column] += values[column];
      }
      store_elements(options_.dtype, sums, expected.data());
      if (std::memcmp(rows + row * expected.size(), expected.data(), expected.size()) != 0)
        return row;
    }
    return std::nullopt;
  }

  SelectOptions options_;
  SelectLayout layout_;
  Stream stream_;
  PatternRows pattern_;
  std::vector<HostBatch> batches_;
  DeviceIndices indices_;
  Buffer source_;
  Buffer destination_;
  Buffer workspace_;
  std::optional<GroupIndexSelect> forward_;
  std::optional<GroupIndexSelectBackward> backward_;
};

void resolve_equal_groups(const SelectSpec& spec, SelectOptions& options, Config& config) {
  constexpr std::int64_t kUniqueIndices = 1024;
  const std::int64_t rows = spec.num_rows;
  const std::int64_t most_unique = std::min(rows, options.indices);
  const std::int64_t unique =
      spec.num_unique_indices.value_or(std::min(kUniqueIndices, most_unique));
  if (unique > most_unique) {
    refuse(
        "--num-unique-indices {} is more than the {} that --num-rows {} and --num-indices {} allow",
        unique, most_unique, rows, options.indices);
  }
  // This and the bound on indices also keep the memory's size within 64 bits.
  if (spec.num_groups * rows > std::int64_t{1} << 40) {
    refuse("--num-groups {} x --num-rows {} is too large for memory", spec.num_groups, rows);
  }
  options.groups = spec.num_groups;
  options.matrices = {{rows, spec.num_cols, spec.num_cols}};
  options.unique_indices = unique;
  config.set("num_unique_indices", unique);
}

SelectOptions resolve_select(const SelectSpec& spec, Config& config) {
  SelectOptions options = {.is_backward = spec.is_backward,
                           .dtype = spec.dtype,
                           .groups = std::ssize(spec.jagged),
                           .matrices = spec.jagged,
                           .indices = spec.num_indices.value_or(spec.num_rows),
                           .sorts_indices = spec.sorts_indices,
                           .is_int64 = spec.has_int64_indices,
                           .batches = spec.iters,
                           .warmups = spec.num_warmups,
                           .seed = spec.seed};
  config.set("phase", kSelectPhases.name_of(spec.is_backward));
  config.set("num_indices", options.indices);
  if (spec.jagged.empty()) resolve_equal_groups(spec, options, config);
  if (options.groups * options.indices > kMaxIndices) {
    refuse("{} x --num-indices {} is too large for memory: a call takes at most {} indices",
           spec.jagged.empty() ? fmt::format("--num-groups {}", options.groups)
                               : fmt::format("--input-dims with {} groups", options.groups),
           options.indices, kMaxIndices);
  }
  return options;
}

void add_select_memory(const SelectOptions& options, const Machine& machine, int threads,
                       MemoryNeed& need) {
  const SelectLayout layout(options);
  const std::size_t indices = options.batches * options.groups * options.indices;
  const std::size_t workspace = options.is_backward ? GroupIndexSelectBackward::workspace_bytes(
                                                          machine.device(threads), layout.groups)
                                                    : 0;
  add_memory(machine, indices * sizeof(std::int64_t),
             DeviceIndices::bytes_for(indices, options.is_int64) + layout.source_bytes + workspace,
             layout.destination_bytes, need);
}

}  // namespace

std::vector<Job> plan_jobs(const std::vector<SelectSpec>& specs, const Run& run) {
  std::vector<Job> jobs;
  for (const SelectSpec& spec : specs) {
    Result result = {.config = config_of(spec)};
    const SelectOptions options = resolve_select(spec, result.config);
    add_select_memory(options, run.machine, spec.threads, result.memory);
    Job job = timed_job("sparse_ops", spec, spec.timing, std::move(result), run.machine);
    job.batches = spec.iters;
    job.is_backward = spec.is_backward;
    job.run = [options](Job& job, Action action, const Run& run) {
      SelectTrial trial(options, run.machine.device(job.threads), run.machine.stream());
      job.result.workload = trial.summary();
      run_trial(trial, job, action, run);
    };
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace embcache::bench
