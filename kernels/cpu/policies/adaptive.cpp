// `adaptive`, and `lookahead`, which is the same with a window.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "kernels/cpu/candidates.h"
#include "kernels/cpu/misses_by_set.h"
#include "kernels/reuse_odds.h"

namespace embcache::detail::cpu {
namespace {

// One worker's share of a column of ReuseOdds, so that few adds need to be atomic.
class ClassCounts {
 public:
  explicit ClassCounts(unsigned* totals) : totals_(totals) {}
  ClassCounts(const ClassCounts&) = delete;
  ClassCounts& operator=(const ClassCounts&) = delete;

  ~ClassCounts() {
    for (int c = 0; has_any_ && c < History::kClasses; ++c) {
      if (counts_[c] == 0) continue;
      std::atomic_ref(totals_[c]).fetch_add(counts_[c], std::memory_order_relaxed);
    }
  }

  void add(History history) {
    if (history.is_empty()) return;
    ++counts_[history.class_index()];
    has_any_ = true;
  }

 private:
  unsigned* totals_;
  std::array<unsigned, History::kClasses> counts_{};
  bool has_any_ = false;
};

// Replaces `word` by change(word), and returns what it was.
template <typename Word, typename Change>
Word change_word(Word& word, bool is_shared, const Change& change) {
  if (!is_shared) return std::exchange(word, change(word));
  const std::atomic_ref<Word> shared(word);
  Word old = shared.load(std::memory_order_relaxed);
  // A hot row soon stops changing, and its line then stays shared between the cores.
  while (change(old) != old &&
         !shared.compare_exchange_weak(old, change(old), std::memory_order_relaxed)) {
  }
  return old;
}

template <typename Tag>
class Adaptive final : public Directory {
 public:
  Adaptive(const CacheSetup& setup, Storage& storage)
      : staging_(setup.staging),
        window_(setup.window),
        tags_(storage.metadata<Tag>(setup.options.sets * kWays)),
        stamps_(storage.metadata<std::uint8_t>(
            setup.options.pipeline_depth > 0 ? setup.options.sets * kWays : 0)),
        sets_(storage.metadata<Set>(setup.options.sets)),
        odds_(storage.metadata<ReuseOdds>(1)),
        by_set_(setup, storage) {}

  void find(std::span<const Request> requests, std::int32_t* found) const override {
    find_slots(TagView<Tag>{tags_}, requests, found);
  }

  std::int64_t key_in(std::int64_t slot) const override { return key_of(tags_[slot]); }

  std::int64_t probe(const Prefetch& prefetch, std::span<const Request> requests,
                     std::int32_t* found) override {
    find_slots(TagView<Tag>{tags_}, requests, found);
    for (const Request& request : requests)
      prefetch_bytes(sets_ + request.set, offsetof(Set, ghosts));
    ClassCounts reuses(odds_->reuses);
    std::int64_t first_hits = 0;
    for (const std::int32_t slot : std::span(found, requests.size())) {
      if (slot == kNoSlot) continue;
      const auto number = static_cast<std::uint32_t>(slot) / kWays;
      const auto way = static_cast<std::uint32_t>(slot) % kWays;
      Set& set = sets_[number];
      const History before(
          change_word(set.histories[way], prefetch.is_shared,
                      [](std::uint16_t bits) { return History(bits).used(1).bits(); }));
      if (number < ReuseOdds::kSampledSets && before.age() > 0) reuses.add(before);

      const std::uint64_t hits = change_word(set.hits, prefetch.is_shared, [&](std::uint64_t word) {
        return std::uint64_t{prefetch.stamp} << kWays | ways_hit(word, prefetch) | 1U << way;
      });
      const bool is_first = (ways_hit(hits, prefetch) >> way & 1) == 0;
      first_hits += is_first ? 1 : 0;
      if (prefetch.pipeline_depth > 0 && is_first) stamps_[slot] = prefetch.stamp;
    }
    return first_hits;
  }

  bool fill(const Prefetch& prefetch, Misses& misses, FillLog& log) override {
    Visit visit = {prefetch,
                   misses,
                   log,
                   window_.horizon(prefetch.stamp),
                   ClassCounts(odds_->chances),
                   ClassCounts(odds_->reuses)};
    by_set_.for_each(
        misses,
        [this](const Request& request) {
          prefetch_bytes(tags_ + std::size_t{request.set} * kWays, kWays * sizeof(Tag));
          prefetch_bytes(sets_ + request.set, sizeof(Set));
        },
        [&](std::int64_t /*first_slot*/, std::span<const Request> requests) {
          fill_set(visit, requests);
        });
    return visit.evicted_a_hit;
  }

  void recheck(const Prefetch& prefetch, std::span<const Request> requests,
               FillLog& log) const override {
    const int segment = staging_.segment_of(prefetch.stamp);
    for (const Request& request : requests) {
      std::int32_t& slot = prefetch.slots[request.position];
      if (!staging_.is_in_cache(slot) || tags_[slot] == tag_of<Tag>(request.key)) continue;
      slot = staging_.slot_in(segment, request.key);
      slot == kNoSlot ? log.unserved(request.key) : log.served_from_staging(1);
    }
  }

  void finish_batch() override {
    for (int age_class = 0; age_class < History::kAgeClasses; ++age_class) odds_->update(age_class);
  }

 private:
  struct Set {
    std::uint64_t hits;  // A batch's stamp, above a bit for each way that it hit.
    std::array<std::uint16_t, kWays> histories;
    std::array<std::uint32_t, kWays> ghosts;
  };

  // What one worker's sets share.
  struct Visit {
    const Prefetch& prefetch;
    Misses& misses;
    FillLog& log;
    LookaheadWindow::Horizon horizon;
    ClassCounts chances;
    ClassCounts reuses;
    bool evicted_a_hit = false;
  };

  using Ranked = std::span<const Candidates::Candidate>;

  static std::uint32_t ways_hit(std::uint64_t hits, const Prefetch& prefetch) {
    return hits >> kWays == prefetch.stamp ? static_cast<std::uint32_t>(hits) : 0;
  }

  void fill_set(Visit& visit, const std::span<const Request> requests) {
    const std::uint32_t number = requests[0].set;
    Set& set = sets_[number];
    Candidates candidates;
    const unsigned misses = weigh_misses(visit, requests, candidates);
    const Ranked ranked = candidates.ranked();

    SetRanks ranks =
        age_and_rank(set.histories.data(), set.ghosts.data(), misses, *odds_, !staging_.takes_hits);
    const WayOrder oldest_ghosts = lowest_first(ranks.ghosts.data(), ranked.size());

    WayOrder victims;
    const std::size_t admitted = choose_victims(visit, number, ranked, ranks.ways, victims);
    for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
      const Candidates::Candidate& candidate = ranked[rank];
      const Ghost loser = rank < admitted ? insert(visit, victims[rank], candidate)
                                          : Ghost(Ghost::fingerprint_of(candidate.requests->key),
                                                  history_claimed(candidate.claim));
      if (loser.bits() != 0) set.ghosts[oldest_ghosts[rank]] = loser.bits();
    }
    for (std::span<const Request> left = requests; admitted < misses && !left.empty();) {
      const std::span<const Request> same_key = take_key(left);
      if (visit.prefetch.slots[same_key[0].position] != kNoSlot) continue;
      bypass(visit, {same_key[0].key, same_key.data(), static_cast<std::int32_t>(same_key.size())});
    }
    for (int way = 0; number < ReuseOdds::kSampledSets && way < kWays; ++way) {
      visit.chances.add(History(set.histories[way]));
      visit.chances.add(Ghost(set.ghosts[way]).history());
    }
  }

  // Each missing key takes its history from its ghost, which then goes. Returns how many there are.
  unsigned weigh_misses(Visit& visit, std::span<const Request> requests, Candidates& candidates) {
    const std::uint32_t number = requests[0].set;
    std::array<std::uint32_t, kWays>& ghosts = sets_[number].ghosts;
    std::uint32_t returned = 0;
    unsigned misses = 0;
    for (; !requests.empty(); ++misses) {
      const std::span<const Request> same_key = take_key(requests);
      const std::uint32_t own = find_ghosts(ghosts.data(), Ghost::fingerprint_of(same_key[0].key));
      returned |= own;
      const History past = own != 0 ? Ghost(ghosts[std::countr_zero(own)]).history() : History();
      const History history = past.used(same_key.size()).after_misses(1);
      const int ahead = window_.next_use(visit.horizon, same_key[0].key, number);
      const unsigned worth = ahead > 0 ? worth_of_use_in(ahead) : odds_->worth_of(history);
      candidates.offer({claim_of(worth, history), same_key.data(), same_key.size()});
    }
    for (; returned != 0; returned &= returned - 1) {
      const Ghost ghost(std::exchange(ghosts[std::countr_zero(returned)], 0));
      if (number < ReuseOdds::kSampledSets) visit.reuses.add(ghost.history());
    }
    visit.log.missed_keys(misses);
    return misses;
  }

  // Returns how many of the candidates get a way.
  std::size_t choose_victims(Visit& visit, std::uint32_t number, Ranked ranked,
                             std::array<std::uint32_t, kWays>& ranks, WayOrder& victims) {
    const Prefetch& prefetch = visit.prefetch;
    const std::size_t first_slot = std::size_t{number} * kWays;
    const auto history_in = [&](std::uint32_t way) {
      return History(sets_[number].histories[way]);
    };
    const auto is_locked = [&](std::uint32_t way) {
      return prefetch.pipeline_depth > 0 && !history_in(way).is_empty() &&
             short_stamp_locks(stamps_[first_slot + way], prefetch.stamp, prefetch.pipeline_depth);
    };
    const bool needs_all = prefetch.pipeline_depth > 0 || visit.horizon.known != 0;
    victims = lowest_first(ranks.data(), needs_all ? kWays : ranked.size());

    // A coming use only raises a rank, so the window is asked only until there are enough victims.
    std::size_t free_ways = 0;
    bool is_stale = false;
    for (int i = 0; visit.horizon.known != 0 && i < kWays && free_ways < ranked.size(); ++i) {
      const std::uint32_t way = victims[i];
      const Tag tag = tags_[first_slot + way];
      if (worth_in(ranks[way]) == kWorthOfKept) break;
      const int ahead = tag != 0 ? window_.next_use(visit.horizon, key_of(tag), number) : 0;
      if (ahead > 0) ranks[way] = eviction_rank(worth_of_use_in(ahead), history_in(way), way);
      is_stale |= ahead > 0;
      free_ways += ahead == 0 && !is_locked(way) ? 1 : 0;
    }
    if (is_stale) victims = lowest_first(ranks.data(), kWays);

    const auto admitted_by = [&](std::size_t victim_count) {
      std::size_t count = 0;
      while (count < std::min(ranked.size(), victim_count) &&
             worth_in(ranks[victims[count]]) <= worth_claimed(ranked[count].claim)) {
        ++count;
      }
      return count;
    };
    const std::size_t without_locks = admitted_by(kWays);
    if (prefetch.pipeline_depth == 0) return without_locks;
    const std::size_t admitted =
        admitted_by(std::remove_if(victims.begin(), victims.end(), is_locked) - victims.begin());
    visit.log.blocked(static_cast<std::int64_t>(without_locks - admitted));
    return admitted;
  }

  // Returns the ghost of the key that had the way.
  Ghost insert(Visit& visit, std::uint32_t way, const Candidates::Candidate& candidate) {
    const Request& first = *candidate.requests;
    Set& set = sets_[first.set];
    const auto slot = static_cast<std::int32_t>(first.set * kWays + way);
    const std::int64_t evicted = key_of(std::exchange(tags_[slot], tag_of<Tag>(first.key)));
    if ((ways_hit(set.hits, visit.prefetch) >> way & 1) != 0) {
      bypass(visit, {.key = evicted, .position = slot});
      visit.evicted_a_hit = true;
    } else {
      visit.log.inserted(first.key, slot, evicted);
    }
    if (visit.prefetch.pipeline_depth > 0) stamps_[slot] = visit.prefetch.stamp;
    for (const Request& request : std::span(&first, candidate.request_count)) {
      visit.prefetch.slots[request.position] = slot;
    }
    return {Ghost::fingerprint_of(evicted),
            History(std::exchange(set.histories[way], history_claimed(candidate.claim).bits()))};
  }

  static void bypass(Visit& visit, const Bypass& bypass) {
    visit.misses.bypasses[visit.misses.bypass_count++] = bypass;
  }

  StagingView staging_;
  LookaheadWindow window_;
  Tag* tags_;
  std::uint8_t* stamps_;
  Set* sets_;
  ReuseOdds* odds_;
  MissesBySet by_set_;
};

}  // namespace

std::unique_ptr<Directory> make_adaptive(const CacheSetup& setup, Storage& storage) {
  return with_narrowest_tags<Adaptive>(setup, storage);
}

std::unique_ptr<Directory> make_lookahead(const CacheSetup& setup, Storage& storage) {
  return make_adaptive(setup, storage);
}

}  // namespace embcache::detail::cpu
