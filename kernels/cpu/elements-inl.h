// Vectors of a row's elements, widened to fp32 and narrowed again. Compiled once per vector target,
// which is why the guard toggles.
#if defined(EMBCACHE_CPU_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBCACHE_CPU_ELEMENTS_INL_H
#undef EMBCACHE_CPU_ELEMENTS_INL_H
#else
#define EMBCACHE_CPU_ELEMENTS_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "embcache/detail/float16.h"
#include "embcache/detail/row_format.h"

HWY_BEFORE_NAMESPACE();
namespace embcache::detail::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Without the instruction, Highway's own fp16 conversions truncate and mishandle infinities.
constexpr bool kHasFp16Instructions = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

template <DType kType, typename D>
HWY_INLINE hn::Vec<D> load_floats(D d, const std::byte* row, std::int64_t column) {
  const std::byte* at = row + column * element_bytes(kType);
  if constexpr (kType == DType::kFp32) {
    return hn::LoadU(d, reinterpret_cast<const float*>(at));
  } else if constexpr (kType == DType::kBf16) {
    const auto bits =
        hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(at));
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else if constexpr (kHasFp16Instructions) {
    return hn::PromoteTo(
        d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), reinterpret_cast<const hwy::float16_t*>(at)));
  } else {
    std::array<float, hn::MaxLanes(D())> values;
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = fp16_to_float(reinterpret_cast<const std::uint16_t*>(at)[i]);
    }
    return hn::LoadU(d, values.data());
  }
}

template <typename D, typename T>
HWY_INLINE void store_lanes(hn::Vec<D> lanes, D d, T* at, bool bypass_cache) {
  // A streaming store of part of a cache line is far slower than a plain one, so the caller asks
  // for them only where whole lines are written.
  if constexpr (hn::MaxLanes(D()) * sizeof(T) >= 16) {
    if (bypass_cache) return hn::Stream(lanes, d, at);
  }
  hn::StoreU(lanes, d, at);
}

template <DType kType, typename D>
HWY_INLINE void store_floats(hn::Vec<D> sums, D d, std::byte* row, std::int64_t column,
                             bool bypass_cache) {
  std::byte* at = row + column * element_bytes(kType);
  auto* narrow = reinterpret_cast<std::uint16_t*>(at);
  const hn::Rebind<std::uint16_t, D> d16;
  if constexpr (kType == DType::kFp32) {
    store_lanes(sums, d, reinterpret_cast<float*>(at), bypass_cache);
  } else if constexpr (kType == DType::kBf16) {
    // Highway's own conversion truncates.
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, sums);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(du, 0x7FFF)), odd));
    const auto kept =
        hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(sums)), hn::Set(du, 0x7FFF), rounded);
    store_lanes(hn::DemoteTo(d16, hn::BitCast(hn::RebindToSigned<D>(), kept)), d16, narrow,
                bypass_cache);
  } else if constexpr (kHasFp16Instructions) {
    const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), sums);
    store_lanes(hn::BitCast(d16, halves), d16, narrow, bypass_cache);
  } else {
    std::array<float, hn::MaxLanes(D())> values;
    hn::StoreU(sums, d, values.data());
    for (std::size_t i = 0; i < values.size(); ++i) narrow[i] = float_to_fp16(values[i]);
  }
}

template <typename T>
HWY_INLINE T load_bytes(const std::byte* at, std::size_t bytes = sizeof(T)) {
  T value = 0;
  std::memcpy(&value, at, bytes);
  return value;
}

template <typename D>
HWY_INLINE hn::Vec<D> broadcast_fp16(D d, const std::byte* at) {
  const auto bits = load_bytes<std::uint16_t>(at);
  if constexpr (kHasFp16Instructions) {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(),
                                        hn::Set(hn::Rebind<std::uint16_t, D>(), bits)));
  } else {
    return hn::Set(d, fp16_to_float(bits));
  }
}

// The codes of a packed row, one to a lane. Unless there is only one, they start on a byte.
template <DType kType, typename DU>
HWY_INLINE hn::Vec<DU> load_codes(DU du, const std::byte* row, int column) {
  constexpr int kBits = element_bits(kType);
  constexpr int kVectorBits = kBits * static_cast<int>(hn::MaxLanes(DU()));
  const std::byte* at = row + header_bytes(kType) + static_cast<unsigned>(column * kBits) / 8;
  if constexpr (kBits == 8) {
    return hn::PromoteTo(
        du, hn::LoadU(hn::Rebind<std::uint8_t, DU>(), reinterpret_cast<const std::uint8_t*>(at)));
  } else if constexpr (kVectorBits < 8) {
    return hn::Set(du, load_bytes<std::uint8_t>(at) >> column * kBits % 8 & ((1U << kBits) - 1));
  } else {
    auto words = hn::Set(du, load_bytes<std::uint32_t>(at, std::min(kVectorBits / 8, 4)));
    if constexpr (kVectorBits > 32) {
      words = hn::IfThenElse(hn::FirstN(du, 32 / kBits), words,
                             hn::Set(du, load_bytes<std::uint32_t>(at + 4)));
    }
    const auto shifts = hn::And(hn::ShiftLeft<kBits / 2>(hn::Iota(du, 0)), hn::Set(du, 31));
    return hn::And(hn::Shr(words, shifts), hn::Set(du, (1U << kBits) - 1));
  }
}

// Columns of a row of any type. Work that is the same for each of a row's vectors is done once,
// since nothing is stored between two calls. `shifted` is `row` moved on by the bytes of some
// columns, which `column` then leaves out.
template <DType kType, typename D>
HWY_INLINE hn::Vec<D> load_columns(D d, const RowFormat& format, const std::byte* row,
                                   const std::byte* shifted, int column) {
  if constexpr (!is_packed(kType)) {
    return load_floats<kType>(d, shifted, column);
  } else {
    const hn::RebindToUnsigned<D> du;
    const hn::RebindToSigned<D> di;
    const auto codes = load_codes<kType>(du, shifted, column);
    if constexpr (kType != DType::kFp8) {
      // The product is exact, so it does not matter whether the target fuses these.
      return hn::MulAdd(hn::ConvertTo(d, hn::BitCast(di, codes)), broadcast_fp16(d, row),
                        broadcast_fp16(d, row + 2));
    } else {
      // Not RowFormat::widen_fp8: an x86 core takes a hundred cycles to multiply a subnormal.
      const int fraction_bits = 7 - format.fp8.exponent_bits;
      const int rebias = 127 - format.fp8.exponent_bias;
      const auto magnitude = hn::BitCast(di, hn::And(codes, hn::Set(du, 0x7F)));
      const auto normal =
          hn::Add(hn::ShiftLeftSame(magnitude, format.fp8_shift()), hn::Set(di, rebias << 23));
      const auto subnormal = hn::Mul(hn::ConvertTo(d, magnitude),
                                     hn::Set(d, float_of((rebias + 1 - fraction_bits) << 23)));
      const auto bits = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 1 << fraction_bits)),
                                       hn::BitCast(di, subnormal), normal);
      return hn::BitCast(
          d, hn::Or(hn::BitCast(du, bits), hn::ShiftLeft<31>(hn::ShiftRight<7>(codes))));
    }
  }
}

}  // namespace embcache::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
