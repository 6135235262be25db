#include "bench/suites/reference_rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "embcache/detail/update_math.h"

namespace embcache::bench {
namespace {

float last_place_of(DType dtype) {
  if (dtype == DType::kBf16) return 0x1p-7F;
  return dtype == DType::kFp16 ? 0x1p-10F : 0;
}

float mean_square(std::span<const float> values) {
  std::array<float, detail::kSquareSums> sums{};
  for (std::size_t c = 0; c < values.size(); ++c) sums[c % sums.size()] += values[c] * values[c];
  for (std::size_t half = sums.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
  }
  return sums[0] / static_cast<float>(values.size());
}

}  // namespace

ReferenceRows::ReferenceRows(const Weights& weights, std::int64_t table, const StepOptions& options,
                             std::span<const HostBatch> batches)
    : pattern_(weights.pattern),
      table_(table),
      dim_(weights.specs()[table].dim),
      dtype_(weights.tables.options().dtype),
      optimizer_(options.optimizer) {
  const DType cache_type = options.cache && weights.specs()[table].is_cached
                               ? options.cache->dtype.value_or(dtype_)
                               : dtype_;
  if (cache_type != dtype_) {
    last_place_ = std::max(last_place_of(cache_type), optimizer_ ? last_place_of(dtype_) : 0);
  }
  if (!optimizer_) return;
  for (std::int64_t t = 0; t < table; ++t) first_row_ += weights.specs()[t].rows;
  for (const HostBatch& batch : batches) {
    const std::int64_t samples = batch.samples(weights.specs().size());
    for (std::int64_t i = batch.offsets[table * samples]; i < batch.offsets[(table + 1) * samples];
         ++i) {
      if (batch.indices[i] >= 0) places_.try_emplace(batch.indices[i], places_.size());
    }
  }
  values_.resize(places_.size() * dim_);
  histories_.resize(places_.size());
  narrow_.resize(dim_ * sizeof(float));
  for (const auto& [index, place] : places_) {
    std::copy_n(pattern_.values(table_, index), dim_, &values_[place * dim_]);
    histories_[place].tolerance = rounding_of(&values_[place * dim_]);
  }
}

float ReferenceRows::rounding_of(const float* values) const {
  if (last_place_ == 0) return 0;
  float peak = 0x1p-14F;  // Below this, fp16's last place stops shrinking.
  for (int c = 0; c < dim_; ++c) peak = std::max(peak, std::abs(values[c]));
  return last_place_ * peak;
}

ReferenceRows::Row ReferenceRows::at(std::int64_t index) const {
  if (!optimizer_)
    return {pattern_.values(table_, index), rounding_of(pattern_.values(table_, index))};
  const std::size_t place = places_.at(index);
  return {&values_[place * dim_], histories_[place].tolerance};
}

void ReferenceRows::update(std::int64_t index, std::span<const float> gradient,
                           std::uint64_t step) {
  const std::size_t place = places_.at(index);
  const std::span<float> row(&values_[place * dim_], dim_);
  History& history = histories_[place];
  float rate = optimizer_->learning_rate;
  if (optimizer_->rule == UpdateRule::kRowwiseAdagrad) {
    history.momentum += mean_square(gradient);
    rate /= std::sqrt(history.momentum) + optimizer_->eps;
  }
  for (int c = 0; c < dim_; ++c) row[c] -= rate * gradient[c];
  if (dtype_ != DType::kFp32) {
    const detail::Noise noise(optimizer_->seed, step, first_row_ + index);
    for (int c = 0; c < dim_ && optimizer_->stochastic_rounding; ++c) {
      row[c] = detail::round_stochastically(dtype_, row[c], noise.for_quad(c / 4) >> 16 * (c % 4));
    }
    store_elements(dtype_, row, narrow_.data());
    load_elements(dtype_, narrow_.data(), row);
  }
  // This rounding, the device's, and those of a trip out of the cache and back in.
  history.tolerance += 4 * rounding_of(row.data());
}

}  // namespace embcache::bench
