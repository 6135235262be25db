// How `adaptive` and `lookahead` judge a row, on every back end. docs/policies.md defines it.
#pragma once

#include <cstdint>

#include "embcache/detail/arithmetic.h"
#include "embcache/detail/row_format.h"

namespace embcache::detail {

// What a set remembers of a key: a fading count of its uses, and how many misses the set has had
// since the last. All zero is no key.
class History {
 public:
  static constexpr int kCountBits = 6;
  static constexpr int kAgeBits = 10;
  static constexpr unsigned kMaxAge = (1U << kAgeBits) - 1;
  static constexpr int kAgeClasses = 10;
  static constexpr int kCountClasses = 16;
  static constexpr int kClasses = kCountClasses * kAgeClasses;

  EMBCACHE_HOST_DEVICE explicit constexpr History(std::uint16_t bits = 0) : bits_(bits) {}
  EMBCACHE_HOST_DEVICE constexpr History(unsigned count, unsigned age)
      : bits_(static_cast<std::uint16_t>(count << kAgeBits | age)) {}

  EMBCACHE_HOST_DEVICE std::uint16_t bits() const { return bits_; }
  EMBCACHE_HOST_DEVICE bool is_empty() const { return bits_ == 0; }
  EMBCACHE_HOST_DEVICE unsigned count() const { return bits_ >> kAgeBits; }
  // Zero from a use until the set's next miss.
  EMBCACHE_HOST_DEVICE unsigned age() const { return bits_ & kMaxAge; }

  // A batch's uses may come one by one or all at once, with the same result.
  EMBCACHE_HOST_DEVICE History used(unsigned times) const {
    const unsigned faded = count() * kHalfLife / (kHalfLife + age());
    return {least(faded + kOneUse * least(times, kMaxCount), kMaxCount), 0};
  }

  EMBCACHE_HOST_DEVICE History after_misses(unsigned misses) const {
    const unsigned later = age() == 0 ? 1 : least(age() + least(misses, kMaxAge), kMaxAge);
    return {count(), is_empty() ? 0 : later};
  }

  // Counts go in four steps to a doubling, and ages in one. For an age above zero.
  EMBCACHE_HOST_DEVICE int class_index() const {
    return steps_above<2>(kOneUse, count()) * kAgeClasses + steps_above<0>(1, age());
  }

 private:
  static constexpr unsigned kOneUse = 4;
  static constexpr unsigned kMaxCount = (1U << kCountBits) - 1;
  static constexpr unsigned kHalfLife = 256;

  EMBCACHE_HOST_DEVICE static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }

  // A float's top bits are a logarithm, and unlike a count of leading zeros they vectorise.
  template <int kStepBits>
  EMBCACHE_HOST_DEVICE static int steps_above(int lowest, int value) {
    return static_cast<int>(bits_of(static_cast<float>(value)) -
                            bits_of(static_cast<float>(lowest))) >>
           (23 - kStepBits);
  }

  std::uint16_t bits_;
};

// A key that the set no longer holds, or never took: 16 bits of its hash, and its history.
class Ghost {
 public:
  EMBCACHE_HOST_DEVICE explicit Ghost(std::uint32_t bits) : bits_(bits) {}
  EMBCACHE_HOST_DEVICE Ghost(std::uint32_t fingerprint, History history)
      : bits_(history.is_empty() ? 0 : fingerprint << 16 | history.bits()) {}

  EMBCACHE_HOST_DEVICE static std::uint32_t fingerprint_of(std::int64_t key) {
    return static_cast<std::uint32_t>(mix(static_cast<std::uint64_t>(key)) >> 48);
  }

  EMBCACHE_HOST_DEVICE std::uint32_t bits() const { return bits_; }
  EMBCACHE_HOST_DEVICE History history() const {
    return History(static_cast<std::uint16_t>(bits_));
  }
  EMBCACHE_HOST_DEVICE bool has_fingerprint(std::uint32_t fingerprint) const {
    return bits_ >> 16 == fingerprint && bits_ != 0;
  }
  EMBCACHE_HOST_DEVICE Ghost after_misses(unsigned misses) const {
    return {bits_ >> 16, history().after_misses(misses)};
  }

 private:
  std::uint32_t bits_;
};

// For each class of history, how often its keys were used again by their set's next miss.
struct ReuseOdds {
  // A few sets are sample enough, and keep the counting off the others' path.
  static constexpr std::uint32_t kSampledSets = 64;
  static constexpr unsigned kCertain = 1U << 15;

  unsigned chances[History::kClasses];
  unsigned reuses[History::kClasses];
  std::uint16_t odds[History::kClasses];  // Out of kCertain. As of the batch before.

  // For each age class, once a batch has been counted.
  EMBCACHE_HOST_DEVICE void update(int age_class) {
    constexpr unsigned kMostChances = 4096;
    constexpr unsigned kGuessedChances = 16;
    unsigned guess = 128U >> age_class / 2;
    for (int c = age_class; c < History::kClasses; c += History::kAgeClasses) {
      for (; chances[c] > kMostChances; chances[c] /= 2) reuses[c] /= 2;
      reuses[c] = reuses[c] < chances[c] ? reuses[c] : chances[c];
      const unsigned own =
          (reuses[c] * kCertain + guess * kGuessedChances) / (chances[c] + kGuessedChances);
      odds[c] = static_cast<std::uint16_t>(own);
      // Until a class has been seen, it is taken to be a little better than one with fewer uses.
      guess = own + 64 < kCertain ? own + 64 : kCertain - 1;
    }
  }

  // Above an empty way's 0, and at most kCertain.
  EMBCACHE_HOST_DEVICE static unsigned worth_at(unsigned own_odds, History history) {
    return history.is_empty() ? 0 : own_odds + 1;
  }
  EMBCACHE_HOST_DEVICE unsigned worth_of(History history) const {
    return history.is_empty() ? 0 : worth_at(odds[history.class_index()], history);
  }
};

// The worth of a row that the `ahead`-th next batch will use, and of one that must stay.
EMBCACHE_HOST_DEVICE unsigned worth_of_use_in(int ahead) {
  return ReuseOdds::kCertain + 128 - static_cast<unsigned>(ahead);
}
inline constexpr unsigned kWorthOfKept = 0xFFFF;

// Of a set's ways, or of its ghosts with a worth of 0 or 1, the lowest of these goes first.
EMBCACHE_HOST_DEVICE std::uint32_t eviction_rank(unsigned worth, History history, int way) {
  return (worth << History::kAgeBits | (History::kMaxAge - history.age())) << 5 |
         static_cast<unsigned>(way);
}
EMBCACHE_HOST_DEVICE unsigned worth_in(std::uint32_t rank) {
  return rank >> (History::kAgeBits + 5);
}

// Of a set's missing keys, the highest of these goes first.
inline constexpr int kClaimBits = 16 + History::kCountBits;
EMBCACHE_HOST_DEVICE std::uint32_t claim_of(unsigned worth, History history) {
  return worth << History::kCountBits | history.count();
}
EMBCACHE_HOST_DEVICE unsigned worth_claimed(std::uint32_t claim) {
  return claim >> History::kCountBits;
}
EMBCACHE_HOST_DEVICE History history_claimed(std::uint32_t claim) {
  return {claim & ((1U << History::kCountBits) - 1), 1};
}

// A stamp is a byte here. One that has come round again locks its way in vain, which costs
// only an insert.
EMBCACHE_HOST_DEVICE bool short_stamp_locks(std::uint8_t stamp, std::uint64_t now, int depth) {
  return static_cast<std::uint8_t>(now - stamp) <= depth;
}

}  // namespace embcache::detail
