// Integer helpers that host code and kernels share.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define EMBCACHE_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define EMBCACHE_HOST_DEVICE inline
#endif

namespace embcache::detail {

EMBCACHE_HOST_DEVICE constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

EMBCACHE_HOST_DEVICE constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// The place of the lowest set bit, from 1, or 0 if there is none.
EMBCACHE_HOST_DEVICE int first_set_bit(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(bits));
#else
  return __builtin_ffsll(static_cast<long long>(bits));
#endif
}

// MurmurHash3's 64-bit finaliser, which FBGEMM also uses to pick a key's set.
EMBCACHE_HOST_DEVICE constexpr std::uint64_t mix(std::uint64_t value) {
  value = (value ^ value >> 33) * 0xFF51AFD7ED558CCDULL;
  value = (value ^ value >> 33) * 0xC4CEB9FE1A85EC53ULL;
  return value ^ value >> 33;
}

// Exact division by a number that is fixed at set-up. GPUs have no integer divider, and a CPU's
// costs more than the rest of a cache probe.
class Divisor {
 public:
  struct Result {
    std::uint64_t quotient;
    std::uint64_t remainder;
  };

  Divisor() = default;
  explicit Divisor(std::uint64_t divisor) : divisor_(divisor), reciprocal_(UINT64_MAX / divisor) {}

  EMBCACHE_HOST_DEVICE Result divide(std::uint64_t value) const {
    // The rounded-down reciprocal leaves the quotient at most one short.
    const auto quotient =
        static_cast<std::uint64_t>(static_cast<unsigned __int128>(value) * reciprocal_ >> 64);
    const std::uint64_t remainder = value - quotient * divisor_;
    const bool is_short = remainder >= divisor_;
    return {quotient + (is_short ? 1 : 0), remainder - (is_short ? divisor_ : 0)};
  }

 private:
  std::uint64_t divisor_ = 1;
  std::uint64_t reciprocal_ = UINT64_MAX;
};

// The last i in [0, count) with start_of(i) <= value, or 0. Among ranges that share a start it
// picks the last, which is the only one that is not empty.
template <typename Int, typename StartOf>
EMBCACHE_HOST_DEVICE Int range_holding(std::int64_t value, Int count, const StartOf& start_of) {
  Int first = 0;
  while (count > 1) {
    const Int half = count / 2;
    first += start_of(first + half) <= value ? half : 0;
    count -= half;
  }
  return first;
}

}  // namespace embcache::detail
