#include "bench/suites/cache_trial.h"

#include <algorithm>

#include "bench/suites/cache_rates.h"
#include "bench/suites/graph_step.h"
#include "bench/suites/parameters.h"
#include "bench/suites/reference.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

// The warm-up and the measured batches each fill and drain the pipeline, so the counters and the
// times are those of the measured batches' own prefetches.
class CacheTrial final : public Trial {
 public:
  CacheTrial(const CacheInputs::Ready& inputs, const StepOptions& options, const Machine& machine)
      : workload_(inputs.workload),
        weights_(inputs.weights),
        options_(options),
        stream_(machine.stream()),
        indices_(device(), workload_.batches, &HostBatch::indices, options.is_int64),
        offsets_(device(), workload_.batches, &HostBatch::offsets, options.is_int64),
        slots_each_(options.cache ? options.max_indices : 0),
        slots_(device(), Placement::kDevice,
               (options.depth() + 1) * slots_each_ * sizeof(std::int32_t)),
        step_(weights_.tables, options) {
    for (std::size_t b = 0; b < workload_.batches.size(); ++b) {
      entries_.push_back({step_.batch_of(indices_[b], offsets_[b]),
                          slots_.as<std::int32_t>().subspan(b % (options.depth() + 1) * slots_each_,
                                                            slots_each_)});
    }
    for (std::size_t b = options.lookahead(); options.lookahead() > 0 && b < entries_.size(); ++b) {
      entries_[b - options.lookahead()].announced = entries_[b].batch;
    }
    if (options.replays_graph) {
      graph_.emplace(step_, options, weights_.tables, workload_, slots_.as<std::int32_t>(),
                     *machine.gpu());
    }
  }

  std::vector<std::string> stages() const override {
    std::vector<std::string> names(step_.stages().size());
    std::ranges::transform(step_.stages(), names.begin(), Step::name_of);
    return names;
  }

  std::int64_t batches() const override { return workload_.summary.batches; }

  void rewind() override {
    step_.reset(entries_, stream_);
    const std::int64_t warmup = workload_.warmup_batches;
    step_.fill_pipeline(window_at(0, warmup), stream_);
    for (std::int64_t b = 0; b < warmup; ++b) {
      for (const Step::Stage stage : step_.stages()) {
        // Only these leave anything behind.
        if (stage == Step::kPrefetch || stage == Step::kBackward)
          step_.run(stage, window_at(b, warmup), stream_);
      }
    }
    if (Cache* cache = step_.cache()) cache->reset_counters(stream_);
  }

  void run(std::size_t stage, std::int64_t batch) override {
    if (batch == 0 && stage == 0) step_.fill_pipeline(measured_window(0), stream_);
    step_.run(step_.stages()[stage], measured_window(batch), stream_);
  }

  bool runs_whole() const override { return graph_ || options_.depth() > 0; }

  void load(std::int64_t batch, profiling::Recorder* recorder) override {
    if (!graph_) return;
    const profiling::Scope scope(recorder, "load");
    graph_->load(indices_, workload_.warmup_batches + batch);
  }

  void run_whole(std::int64_t batch, profiling::Recorder* recorder) override {
    const Step::Window window = graph_ ? graph_->window() : measured_window(batch);
    if (batch == 0 && options_.depth() > 0) {
      const profiling::Scope scope(recorder, Step::name_of(Step::kPrefetch));
      step_.fill_pipeline(window, stream_);
    }
    if (!graph_) return step_.run_all(window, stream_, recorder);
    const profiling::Scope scope(recorder, "graph");
    graph_->launch();
  }

  std::span<std::byte> output() const override { return step_.output(); }

  std::optional<std::string> find_mismatch(std::int64_t measured,
                                           std::span<const std::byte> output) override {
    if (measured == 0) {
      reference_.emplace(weights_, options_, step_.inputs(), workload_.batches);
      for (std::int64_t b = 0; b < workload_.warmup_batches; ++b)
        reference_->train(workload_.batches[b]);
    }
    const HostBatch& batch = workload_.measured()[measured];
    std::optional<std::string> mismatch = reference_->find_wrong_output(batch, output);
    reference_->train(batch);
    return mismatch;
  }

  std::optional<std::string> find_final_mismatch() override {
    if (!options_.optimizer) return std::nullopt;
    if (Cache* cache = step_.cache()) cache->flush(stream_);
    synchronize(device(), stream_);
    std::optional<std::string> mismatch = reference_->find_wrong_weight();
    reference_.reset();
    return mismatch;
  }

  std::optional<Counters> counters() const override {
    if (!options_.cache || !options_.cache->counting) return std::nullopt;
    return step_.cache()->counters(stream_);
  }

  void add_rates(const Ceilings& ceilings, Result& result) const override {
    add_step_rates(weights_.tables.options(), options_, workload_.measured(), ceilings, result);
  }

 private:
  const Device& device() const { return weights_.tables.device(); }

  Step::Window window_at(std::int64_t first, std::int64_t end) const {
    return std::span(entries_).subspan(first,
                                       std::min<std::int64_t>(options_.depth() + 1, end - first));
  }
  Step::Window measured_window(std::int64_t batch) const {
    return window_at(workload_.warmup_batches + batch, std::ssize(entries_));
  }

  const Workload& workload_;
  const Weights& weights_;
  StepOptions options_;
  Stream stream_;
  DeviceIndices indices_;
  DeviceIndices offsets_;
  std::size_t slots_each_;
  Buffer slots_;  // A ring, as long as a window.
  Step step_;
  std::vector<Step::Entry> entries_;
  std::optional<GraphStep> graph_;
  std::optional<Reference> reference_;
};

}  // namespace

MemoryNeed cache_memory_need(const Machine& machine, const Config& config,
                             const WorkloadShape& shape, const TablesOptions& tables,
                             const StepOptions& options) {
  std::size_t pooled = 0;
  for (const TableSpec& table : tables.tables) pooled += shape.max_samples * table.dim;
  const std::size_t output_bytes = pooled * detail::element_bytes(options.output_type);
  const std::size_t weight_bytes = options.is_weighted ? shape.max_indices * sizeof(float) : 0;

  std::size_t host_bytes = weight_bytes + shape.batches * sizeof(Step::Entry) +
                           Reference::host_bytes(tables, options, shape);
  std::size_t device_bytes = weight_bytes + options.dense_pieces * sizeof(std::uint32_t);
  if (options.optimizer) {
    host_bytes += pooled * sizeof(float);
    device_bytes += output_bytes + Optimizer::memory_needed(machine.device(threads_of(config)),
                                                            tables, *options.optimizer);
  }
  if (options.replays_graph) device_bytes += GraphStep::device_bytes(options, shape);

  MemoryNeed need = CacheInputs::bill(machine, config, shape, tables, options.cache, output_bytes);
  const MemoryNeed own = memory_need(machine, host_bytes, device_bytes, 0);
  need.host_bytes += own.host_bytes;
  need.device_bytes += own.device_bytes;
  return need;
}

std::unique_ptr<Trial> make_cache_trial(const CacheInputs::Ready& inputs,
                                        const StepOptions& options, const Machine& machine) {
  return std::make_unique<CacheTrial>(inputs, options, machine);
}

}  // namespace embcache::bench
