#include "bench/workload/pattern_rows.h"

#include <embcache/buffer.h>

#include <algorithm>
#include <cstring>

#include "bench/workload/random.h"
#include "embcache/detail/float16.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

constexpr std::int64_t kWindows = 1 << 16;

std::size_t window_of(std::int64_t matrix, std::int64_t row) {
  return detail::mix(detail::mix(matrix + 1) + row) % kWindows;
}

}  // namespace

void store_elements(DType dtype, std::span<const float> values, std::byte* destination) {
  if (dtype == DType::kFp32) {
    std::memcpy(destination, values.data(), values.size_bytes());
    return;
  }
  std::ranges::transform(values, reinterpret_cast<std::uint16_t*>(destination),
                         dtype == DType::kFp16 ? detail::float_to_fp16 : detail::float_to_bf16);
}

void load_elements(DType dtype, const std::byte* source, std::span<float> values) {
  if (dtype == DType::kFp32) {
    std::memcpy(values.data(), source, values.size_bytes());
    return;
  }
  const auto* halves = reinterpret_cast<const std::uint16_t*>(source);
  std::transform(halves, halves + values.size(), values.begin(),
                 dtype == DType::kFp16 ? detail::fp16_to_float : detail::bf16_to_float);
}

PatternRows::PatternRows(DType dtype, std::int64_t max_columns, std::int64_t seed,
                         const Fp8Format& fp8)
    : dtype_(dtype),
      step_columns_(detail::dim_step(dtype)),
      step_bytes_(step_columns_ * detail::element_bits(dtype) / 8),
      readings_(detail::header_bytes(dtype) > 0 ? 3 : 1) {
  const std::int64_t steps = kWindows + detail::ceil_div(max_columns, step_columns_);
  const int header_bytes = detail::header_bytes(dtype);
  Random random(Random::kValues, {seed});
  std::vector<float> values(step_columns_);
  std::vector<std::byte> row(row_bytes(dtype, step_columns_));
  for (std::int64_t step = 0; step < steps; ++step) {
    for (float& value : values) value = static_cast<float>(2 * random.unit() - 1);
    encode_row(dtype, values, row, fp8);
    bytes_.insert(bytes_.end(), row.begin() + header_bytes,
                  row.begin() + header_bytes + step_bytes_);
    if (step < std::ssize(readings_))
      readings_[step].header.assign(row.begin(), row.begin() + header_bytes);
  }
  for (Reading& reading : readings_) {
    std::ranges::copy(reading.header, row.begin());
    for (std::int64_t step = 0; step < steps; ++step) {
      std::copy_n(&bytes_[step * step_bytes_], step_bytes_, row.begin() + header_bytes);
      decode_row(dtype, row, values, fp8);
      reading.values.insert(reading.values.end(), values.begin(), values.end());
    }
  }
}

const float* PatternRows::values(std::int64_t matrix, std::int64_t row) const {
  const std::size_t window = window_of(matrix, row);
  return &reading_at(window).values[window * step_columns_];
}

const std::byte* PatternRows::bytes(std::int64_t matrix, std::int64_t row) const {
  return &bytes_[window_of(matrix, row) * step_bytes_];
}

void PatternRows::upload(const Device& device, std::byte* destination, std::int64_t matrix,
                         std::int64_t rows, std::int64_t columns) const {
  constexpr std::int64_t kStagingBytes = 1 << 20;
  const auto row_bytes = static_cast<std::int64_t>(embcache::row_bytes(dtype_, columns));
  const std::int64_t step = std::min(rows, detail::ceil_div(kStagingBytes, row_bytes));
  std::vector<std::byte> staging(step * row_bytes);
  for (std::int64_t first = 0; first < rows; first += step) {
    const std::int64_t count = std::min(step, rows - first);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::vector<std::byte>& header = reading_at(window_of(matrix, first + i)).header;
      std::copy_n(bytes(matrix, first + i), columns / step_columns_ * step_bytes_,
                  std::ranges::copy(header, &staging[i * row_bytes]).out);
    }
    copy_bytes(device, destination + first * row_bytes, staging.data(), count * row_bytes);
    synchronize(device);
  }
}

}  // namespace embcache::bench
