#include "bench/suites/select_trial.h"

#include <embcache/group_index_select.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "bench/workload/device_indices.h"
#include "bench/workload/pattern_rows.h"
#include "bench/workload/random.h"
#include "embcache/detail/arithmetic.h"
#include "embcache/detail/parallel.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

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

}  // namespace

MemoryNeed select_memory_need(const SelectOptions& options, const Machine& machine, int threads) {
  const SelectLayout layout(options);
  const std::size_t indices = options.batches * options.groups * options.indices;
  const std::size_t workspace = options.is_backward ? GroupIndexSelectBackward::workspace_bytes(
                                                          machine.device(threads), layout.groups)
                                                    : 0;
  return memory_need(
      machine, indices * sizeof(std::int64_t),
      DeviceIndices::bytes_for(indices, options.is_int64) + layout.source_bytes + workspace,
      layout.destination_bytes);
}

std::unique_ptr<Trial> make_select_trial(const SelectOptions& options, const Device& device,
                                         Stream stream, WorkloadSummary& summary) {
  auto trial = std::make_unique<SelectTrial>(options, device, stream);
  summary = trial->summary();
  return trial;
}

}  // namespace embcache::bench
