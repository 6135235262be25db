// FBGEMM's bitonic network over a set's 32 ways, on vector lanes. Compiled once per vector target,
// which is why the guard toggles.
#if defined(EMBCACHE_CPU_BITONIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBCACHE_CPU_BITONIC_INL_H
#undef EMBCACHE_CPU_BITONIC_INL_H
#else
#define EMBCACHE_CPU_BITONIC_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "kernels/views.h"

HWY_BEFORE_NAMESPACE();
namespace embcache::detail::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T, typename ValueAt>
consteval std::array<T, kWays> tabulate(ValueAt value_at) {
  std::array<T, kWays> values{};
  for (int i = 0; i < kWays; ++i) values[i] = static_cast<T>(value_at(i));
  return values;
}

// A value for each way, over as many vectors as that takes. They are of 128 bits, since a shuffle
// across the halves of a wider one is slow on some cores.
template <typename T>
struct Ways {
  using D = hn::CappedTag<T, 16 / sizeof(T)>;
  static constexpr int kLanes = static_cast<int>(hn::MaxLanes(D()));
  static constexpr int kVectors = kWays / kLanes;

  // GCC compiles an implicit constructor without the target's instructions, which fails on NEON.
  HWY_INLINE Ways() {}

  HWY_INLINE explicit Ways(const T* values) {
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) vectors[v] = hn::LoadU(D(), values + v * kLanes);
  }

  HWY_INLINE void store(T* values) const {
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) hn::StoreU(vectors[v], D(), values + v * kLanes);
  }

  // Vector v, were each position i to hold the value of i ^ kPartner.
  template <int kPartner>
  HWY_INLINE hn::Vec<D> partners_of(int v) const {
    const auto other = vectors[v ^ (kPartner / kLanes)];
    if constexpr (kPartner % kLanes == 0) {
      return other;
    } else {
      static constexpr auto kBytes =
          tabulate<std::uint8_t>([](int byte) { return byte ^ kPartner % kLanes * sizeof(T); });
      const hn::Repartition<std::uint8_t, D> d8;
      return hn::BitCast(D(),
                         hn::TableLookupBytes(hn::BitCast(d8, other), hn::LoadU(d8, &kBytes[0])));
    }
  }

  // A step of the network: of positions i and i ^ kPartner, the lower gets the lower value.
  template <int kPartner>
  HWY_INLINE Ways exchanged() const {
    constexpr int kHighBit = static_cast<int>(std::bit_floor(unsigned{kPartner}));
    static constexpr auto kIsHigh = tabulate<T>([](int i) { return i & kHighBit ? -1 : 0; });
    Ways next;
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      const auto other = partners_of<kPartner>(v);
      const auto high = hn::Max(vectors[v], other);
      const auto low = hn::Min(vectors[v], other);
      if constexpr (kHighBit >= kLanes) {
        next.vectors[v] = (v * kLanes & kHighBit) != 0 ? high : low;
      } else {
        next.vectors[v] = hn::IfThenElse(hn::MaskFromVec(hn::LoadU(D(), &kIsHigh[0])), high, low);
      }
    }
    return next;
  }

  hn::Vec<D> vectors[kVectors];
};

// Costs, and the ways that follow them through the network. Equal costs stay where they are.
struct CostedWays {
  using Bytes = Ways<std::uint8_t>;

  template <int kPartner>
  HWY_INLINE CostedWays exchanged() const {
    CostedWays next = {costs.exchanged<kPartner>(), Bytes()};
#pragma GCC unroll 8
    for (int v = 0; v < Bytes::kVectors; ++v) {
      next.ways.vectors[v] = hn::IfThenElse(hn::Eq(next.costs.vectors[v], costs.vectors[v]),
                                            ways.vectors[v], ways.partners_of<kPartner>(v));
    }
    return next;
  }

  Bytes costs;
  Bytes ways;
};

template <int... kPartners, typename State>
HWY_INLINE State run_steps(State state) {
  ((state = state.template exchanged<kPartners>()), ...);
  return state;
}

template <typename State>
HWY_INLINE State run_network(const State& state) {
  return run_steps<1, 3, 1, 7, 2, 1, 15, 4, 2, 1, 31, 8, 4, 2, 1>(state);
}

}  // namespace embcache::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
