// How two runs' counters differ, and whether that is for the better.
#pragma once

#include <embcache/counters.h>

#include <cstdint>
#include <string>
#include <vector>

namespace embcache::bench {

struct CounterChange {
  std::string name;
  std::int64_t before = 0;
  std::int64_t after = 0;
};

std::vector<CounterChange> counter_changes(const Counters& before, const Counters& after);

// Counters are deterministic, so any change that is not plainly for the better is for the worse.
struct CounterJudgement {
  bool is_better = false;
  bool is_in_misses = false;
};
CounterJudgement judgement_of(const std::vector<CounterChange>& changes);

// The first few, as "misses 7 -> 9, ...".
std::string listed_changes(const std::vector<CounterChange>& changes);

}  // namespace embcache::bench
