#include "tests/support/adaptive_model.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

namespace embcache::testing {
namespace {

constexpr std::int64_t kSampledSets = 64;
constexpr std::array kLowestCounts = {4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56};
constexpr std::array kLowestAges = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512};

bool have_one_fingerprint(std::int64_t a, std::int64_t b) {
  return a >= 0 && model_hash(a) >> 48 == model_hash(b) >> 48;
}

template <typename Rank>
std::vector<int> places_by(const Rank& rank) {
  std::map<std::pair<std::pair<std::int64_t, int>, int>, int> ranked;
  for (int place = 0; place < 32; ++place) ranked[{rank(place), place}] = place;
  std::vector<int> places;
  places.reserve(32);
  for (const auto& [ignored, place] : ranked) places.push_back(place);
  return places;
}

}  // namespace

std::uint64_t model_hash(std::uint64_t value) {
  for (const std::uint64_t multiplier : {0xFF51AFD7ED558CCDULL, 0xC4CEB9FE1A85EC53ULL}) {
    value = (value ^ value >> 33) * multiplier;
  }
  return value ^ value >> 33;
}

AdaptiveModel::AdaptiveModel(const CacheOptions& options, std::int64_t window_cells,
                             bool evicts_hits)
    : options_(options), window_cells_(window_cells), evicts_hits_(evicts_hits) {}

void AdaptiveModel::use(Entry& entry) {
  entry.count = std::min(entry.count * 256 / (256 + entry.age) + 4, 63);
  entry.age = 0;
}

AdaptiveModel::Class& AdaptiveModel::class_of(const Entry& entry) {
  return classes_
      .at(std::ranges::upper_bound(kLowestCounts, entry.count) - kLowestCounts.begin() - 1)
      .at(std::ranges::upper_bound(kLowestAges, entry.age) - kLowestAges.begin() - 1);
}

std::array<std::uint64_t, 3> AdaptiveModel::cells_of(std::int64_t key) const {
  const std::uint64_t share = (window_cells_ - 256) * 65536 / options_.sets;
  std::uint64_t hash = model_hash(~key);
  std::array<std::uint64_t, 3> cells{};
  for (std::uint64_t& cell : cells) {
    cell = model_hash(key) % options_.sets * share / 65536 +
           ((hash >> 32) * (share / 65536 + 256) >> 32);
    hash *= 0x9E3779B97F4A7C15ULL;
  }
  return cells;
}

void AdaptiveModel::announce(const std::vector<std::int64_t>& keys, std::int64_t now) {
  if (keys.empty() || options_.lookahead == 0) return;
  announced_ = std::max(announced_, now) + 1;
  window_.erase(announced_ - std::bit_ceil(static_cast<unsigned>(options_.lookahead)));
  for (const std::int64_t key : keys) {
    if (key < 0) continue;
    for (const std::uint64_t cell : cells_of(key)) window_[announced_].insert(cell);
  }
}

std::int64_t AdaptiveModel::worth_of(const Entry& entry, std::int64_t now) {
  if (entry.key < 0) return 0;
  for (int ahead = 1; ahead <= options_.lookahead; ++ahead) {
    const auto batch = window_.find(now + ahead);
    const auto is_set = [&](std::uint64_t cell) { return batch->second.contains(cell); };
    if (batch != window_.end() && std::ranges::all_of(cells_of(entry.key), is_set)) {
      return 1'000'000 - ahead;
    }
  }
  return class_of(entry).odds + 1;
}

void AdaptiveModel::hit(std::int64_t slot, std::int64_t now) {
  Entry& entry = sets_[slot / 32].ways.at(slot % 32);
  if (slot / 32 < kSampledSets && entry.age > 0) ++class_of(entry).reuses;
  use(entry);
  entry.stamp = now;
}

std::vector<AdaptiveModel::Entry> AdaptiveModel::take_candidates(
    std::int64_t set, const std::map<std::int64_t, int>& missing, std::int64_t now) {
  std::array<Entry, 32>& ghosts = sets_[set].ghosts;
  std::map<std::tuple<std::int64_t, int, std::int64_t>, Entry> ranked;
  for (const auto& [key, occurrences] : missing) {
    Entry entry;
    for (int place = 31; place >= 0; --place) {
      if (have_one_fingerprint(ghosts.at(place).key, key)) entry = ghosts.at(place);
    }
    for (int i = 0; i < occurrences; ++i) use(entry);
    entry = {key, entry.count, 1, now};
    ranked[{-worth_of(entry, now), -entry.count, key}] = entry;
  }
  for (Entry& ghost : ghosts) {
    for (const auto& [key, occurrences] : missing) {
      if (!have_one_fingerprint(ghost.key, key)) continue;
      if (set < kSampledSets) ++class_of(ghost).reuses;
      ghost = {};
    }
  }
  std::vector<Entry> candidates;
  for (const auto& [rank, entry] : ranked) {
    if (candidates.size() < 32) candidates.push_back(entry);
  }
  return candidates;
}

AdaptiveModel::Outcome AdaptiveModel::visit(std::int64_t set,
                                            const std::map<std::int64_t, int>& missing,
                                            std::int64_t now) {
  const std::vector<Entry> candidates = take_candidates(set, missing, now);
  std::array<Entry, 32>& ways = sets_[set].ways;
  std::array<Entry, 32>& ghosts = sets_[set].ghosts;
  const auto for_each_known = [&](const auto& change) {
    for (std::array<Entry, 32>* entries : {&ways, &ghosts}) {
      for (Entry& entry : *entries) {
        if (entry.key >= 0) change(entry);
      }
    }
  };
  for_each_known([&](Entry& entry) {
    entry.age = entry.age == 0 ? 1 : std::min(entry.age + static_cast<int>(missing.size()), 1023);
  });

  const auto way_worth = [&](int way) {
    const bool is_kept = !evicts_hits_ && ways.at(way).age == 1;
    return is_kept ? INT64_MAX : worth_of(ways.at(way), now);
  };
  std::vector<int> victims =
      places_by([&](int way) { return std::pair(way_worth(way), -ways.at(way).age); });
  const auto admitted = [&] {
    std::size_t rank = 0;
    while (rank < std::min(candidates.size(), victims.size()) &&
           way_worth(victims[rank]) <= worth_of(candidates[rank], now)) {
      ++rank;
    }
    return static_cast<std::int64_t>(rank);
  };
  const std::int64_t without_locks = admitted();
  std::erase_if(victims, [&](int way) {
    return options_.pipeline_depth > 0 && ways.at(way).key >= 0 &&
           (now - ways.at(way).stamp) % 256 <= options_.pipeline_depth;
  });
  const std::int64_t inserts = admitted();

  const std::vector<int> oldest = places_by([&](int place) {
    return std::pair<std::int64_t, int>(ghosts.at(place).key >= 0, -ghosts.at(place).age);
  });
  Outcome outcome = {.blocked = without_locks - inserts};
  for (std::int64_t rank = 0; rank < std::ssize(candidates); ++rank) {
    Entry loser = candidates[rank];
    if (rank < inserts) {
      outcome.inserts.emplace_back(loser.key, victims[rank]);
      std::swap(loser, ways.at(victims[rank]));
    }
    if (loser.key >= 0) ghosts.at(oldest[rank]) = loser;
  }
  if (set < kSampledSets) for_each_known([&](const Entry& entry) { ++class_of(entry).chances; });
  return outcome;
}

void AdaptiveModel::end_batch() {
  for (int count = 0; count < 16; ++count) {
    for (int age = 0; age < 10; ++age) {
      Class& one = classes_.at(count).at(age);
      while (one.chances > 4096) one.chances /= 2, one.reuses /= 2;
      one.reuses = std::min(one.reuses, one.chances);
      const std::int64_t guess =
          count == 0 ? 128 / (1 << age / 2)
                     : std::min<std::int64_t>(classes_.at(count - 1).at(age).odds + 64, 32767);
      one.odds = (32768 * one.reuses + 16 * guess) / (one.chances + 16);
    }
  }
}

}  // namespace embcache::testing
