#include "tests/support/elements.h"

#include <bit>
#include <cstdint>

#include "embcache/detail/float16.h"

namespace embcache::testing {

Elements::Elements(DType dtype, std::size_t count) : dtype(dtype), bytes(count * width()) {}

std::vector<float> random_floats(std::size_t count, std::mt19937_64& random) {
  std::vector<float> values(count);
  std::minstd_rand quick(random());
  for (float& value : values) value = static_cast<float>(quick()) * 0x1p-28F - 4;
  return values;
}

void add_scaled(std::span<float> sums, const float* values, float scale) {
  for (float& sum : sums) sum += *values++ * scale;
}

Elements Elements::random(DType dtype, std::size_t count, std::mt19937_64& random) {
  Elements elements(dtype, count);
  elements.set_all(0, random_floats(count, random));
  return elements;
}

float Elements::get(std::size_t i) const {
  if (dtype == DType::kFp32) return reinterpret_cast<const float*>(bytes.data())[i];
  const std::uint16_t bits = reinterpret_cast<const std::uint16_t*>(bytes.data())[i];
  return dtype == DType::kFp16 ? detail::fp16_to_float(bits) : detail::bf16_to_float(bits);
}

void Elements::set(std::size_t i, float value) {
  if (dtype == DType::kFp32) {
    reinterpret_cast<float*>(bytes.data())[i] = value;
  } else {
    reinterpret_cast<std::uint16_t*>(bytes.data())[i] =
        dtype == DType::kFp16 ? detail::float_to_fp16(value) : detail::float_to_bf16(value);
  }
}

void Elements::add_to(std::span<float> sums, std::size_t first) const {
  for (float& sum : sums) sum += get(first++);
}

void Elements::set_all(std::size_t first, std::span<const float> values) {
  for (const float value : values) set(first++, value);
}

}  // namespace embcache::testing
