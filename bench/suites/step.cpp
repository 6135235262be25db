#include "bench/suites/step.h"

#include <algorithm>
#include <array>

#include "embcache/detail/dense_work.h"
#include "embcache/detail/row_format.h"
#include "embcache/detail/upload.h"

namespace embcache::bench {
namespace {

Buffer upload_as(const Device& device, DType dtype, std::span<const float> values) {
  if (values.empty()) return {};
  std::vector<std::byte> bytes(values.size() * detail::element_bytes(dtype));
  store_elements(dtype, values, bytes.data());
  return detail::upload<std::byte>(device, bytes);
}

}  // namespace

const char* Step::name_of(Stage stage) {
  constexpr std::array kNames = {"prefetch", "lookup", "dense", "backward", "refresh"};
  return kNames.at(stage);
}

Step::Step(const Tables& tables, const StepOptions& options) : tables_(tables), options_(options) {
  const Device& device = tables.device();
  const std::int64_t pooled = options.max_samples * tables.total_dim();
  inputs_ = {
      .index_weights = normal_values(Random(Random::kIndexWeights, {options.seed}),
                                     options.is_weighted ? options.max_indices : 0, DType::kFp32),
      .gradient = normal_values(Random(Random::kGradient, {options.seed}),
                                options.optimizer ? pooled : 0, options.output_type)};
  index_weights_ = upload_as(device, DType::kFp32, inputs_.index_weights);
  gradient_ = upload_as(device, options.output_type, inputs_.gradient);
  output_ = Buffer(device, Placement::kDevice, pooled * detail::element_bytes(options.output_type));
  dense_counts_ = Buffer(device, Placement::kDevice, options.dense_pieces * sizeof(std::uint32_t));
  if (options.cache) cache_.emplace(tables, *options.cache);
  if (options.optimizer) optimizer_.emplace(tables, *options.optimizer);
  if (options.depth() > 0) side_.emplace(device);

  if (cache_) stages_.push_back(kPrefetch);
  stages_.push_back(kLookup);
  if (options.dense_pieces > 0) stages_.push_back(kDense);
  if (optimizer_) stages_.push_back(kBackward);
  if (optimizer_ && options.depth() >= 2) stages_.push_back(kRefresh);
}

Batch Step::batch_of(IndexSpan indices, IndexSpan offsets) const {
  return {indices, offsets,
          index_weights_.as<const float>().first(options_.is_weighted ? indices.size() : 0),
          options_.pooling};
}

void Step::reset(std::span<const Entry> entries, Stream stream) {
  if (cache_) cache_->reset(stream);
  if (optimizer_) optimizer_->reset(stream);
  for (const Entry& entry :
       entries.first(std::min<std::size_t>(entries.size(), options_.lookahead()))) {
    cache_->announce(entry.batch, stream);
  }
}

void Step::prefetch(const Entry& entry, Stream stream) {
  if (entry.announced) cache_->announce(*entry.announced, stream);
  cache_->prefetch(entry.batch, entry.slots, stream);
}

void Step::fill_pipeline(Window window, Stream stream) {
  for (const Entry& entry : window.first(std::min<std::size_t>(window.size(), options_.depth()))) {
    prefetch(entry, stream);
  }
}

void Step::run(Stage stage, Window window, Stream stream) {
  const Entry& current = window[0];
  const ValueSpan pooled(options_.output_type, output());
  const ConstValueSpan gradient(options_.output_type, gradient_.as<const std::byte>());
  switch (stage) {
    case kPrefetch:
      if (std::ssize(window) > options_.depth()) prefetch(window.back(), stream);
      return;
    case kLookup:
      return cache_ ? cache_->lookup(current.batch, current.slots, pooled, stream)
                    : tables_.lookup(current.batch, pooled, stream);
    case kDense:
      return detail::run_dense_work(tables_.device(), dense_counts_.as<std::uint32_t>(), stream);
    case kBackward:
      return cache_ ? optimizer_->backward(*cache_, current.batch, gradient, stream)
                    : optimizer_->backward(current.batch, gradient, stream);
    case kRefresh:
      if (window.size() > 1) cache_->refresh_slots(window[1].batch, window[1].slots, stream);
      return;
  }
}

void Step::run_all(Window window, Stream stream, profiling::Recorder* recorder) {
  const auto run_between = [&](Stage first, Stage last, Stream on) {
    for (const Stage stage : stages_) {
      if (stage < first || stage > last) continue;
      const profiling::Scope scope(recorder, name_of(stage));
      run(stage, window, on);
    }
  };
  if (side_ && std::ssize(window) > options_.depth()) {
    side_->overlap([&](Stream side) { run_between(kPrefetch, kPrefetch, side); },
                   [&](Stream main) { run_between(kLookup, kDense, main); }, stream);
  } else {
    run_between(side_ ? kLookup : kPrefetch, kDense, stream);
  }
  run_between(kBackward, kRefresh, stream);
}

}  // namespace embcache::bench
