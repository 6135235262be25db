#include "bench/plan/cache_replay.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "bench/plan/ledger.h"
#include "bench/run/prefetch_loop.h"
#include "embcache/detail/cache_stages.h"

namespace embcache::bench::plan {
namespace {

constexpr Device kOneThread = {.threads = 1};

// One sample that asks for a batch's rows. A policy sees which rows come, how often, and which
// comes first, and all three are kept.
class RebuiltBatch {
 public:
  enum class Repeats { kKept, kDropped };

  RebuiltBatch(std::size_t tables, std::int64_t max_indices)
      : indices_(max_indices + kAlwaysWritten), offsets_(tables + 1) {}

  Batch of(const UseBatch& batch, Repeats repeats) {
    std::ranges::fill(offsets_, 0);
    std::int64_t* next = indices_.data();
    for (const Use& use : batch.uses) {
      const std::int32_t count = repeats == Repeats::kKept ? use.lookups : 1;
      std::fill_n(next, kAlwaysWritten, use.row);
      if (count > kAlwaysWritten) std::fill_n(next, count, use.row);
      next += count;
      offsets_[use.table + 1] = next - indices_.data();
    }
    // A pruned index keeps the batch's place in time.
    if (batch.uses.empty() && batch.has_indices) {
      *next = -1;
      offsets_.back() = 1;
    }
    for (std::size_t t = 1; t < offsets_.size(); ++t) {
      offsets_[t] = std::max(offsets_[t], offsets_[t - 1]);
    }
    return {{indices_.data(), static_cast<std::size_t>(offsets_.back())},
            {offsets_.data(), offsets_.size()}};
  }

 private:
  static constexpr int kAlwaysWritten = 4;  // Spares most rows a branch on their count.

  std::vector<std::int64_t> indices_;
  std::vector<std::int64_t> offsets_;
};

// The Cache counts neither host rows by table nor misses by kind, so these come from each row's
// slot before and after its batch's prefetch.
class SlotAudit {
 public:
  SlotAudit(Ledger& ledger, std::int64_t slots) : ledger_(ledger), slot_tables_(slots, -1) {}

  // `before` has a slot for each use, and `after` one for each lookup.
  void take(const UseBatch& batch, const std::int32_t* before, const std::int32_t* after) {
    // Hits are unpredictable, so they are sifted out without a branch.
    fetched_.resize(std::max(fetched_.size(), batch.uses.size()));
    std::size_t count = 0;
    for (const Use& use : batch.uses) {
      fetched_[count] = {&use, *after, *before < 0};
      count += (*before | *after) < 0 ? 1 : 0;
      ++before;
      after += use.lookups;
    }
    for (const auto& [fetched, slot, is_miss] : std::span(fetched_).first(count)) {
      const Use& use = *fetched;
      if (slot >= 0 && slot < std::ssize(slot_tables_)) slot_tables_[slot] = use.table;
      if (!batch.is_measured) continue;
      // A row with a slot, in the cache or staged beside it, was fetched once. One without is read
      // by each of its lookups.
      const std::int64_t host_rows = slot >= 0 ? 1 : use.lookups;
      ledger_.charge(use, is_miss, host_rows);
      misses_ += is_miss ? use.lookups : 0;
      host_rows_ += host_rows;
    }
  }

  void check(const Traffic& traffic) const {
    if (traffic.misses != misses_ || traffic.host_rows_read != host_rows_) {
      throw std::logic_error("the plan's misses or host rows differ from the cache's counters");
    }
  }

  // Scaled to `rows` in all, since a sample fills only its own sets.
  std::vector<std::int64_t> resident(std::size_t tables, std::int64_t rows) const {
    std::vector<std::int64_t> counts(tables);
    std::int64_t filled = 0;
    for (const std::int32_t table : slot_tables_) {
      if (table < 0) continue;
      ++counts[table];
      ++filled;
    }
    for (std::int64_t& count : counts) count = count * rows / std::max<std::int64_t>(filled, 1);
    return counts;
  }

 private:
  struct Fetched {
    const Use* use;
    std::int32_t slot;
    bool is_miss;
  };

  Ledger& ledger_;
  std::vector<Fetched> fetched_;
  std::vector<std::int32_t> slot_tables_;
  std::int64_t misses_ = 0;
  std::int64_t host_rows_ = 0;
};

CacheOptions bounded_by(const UseLog& log, CacheOptions options) {
  options.max_distinct_rows = std::max<std::int64_t>(log.distinct_rows(), 1);
  return options;
}

}  // namespace

Cost replay_cache(const UseLog& log, const TablesOptions& tables, const CacheOptions& options,
                  const Sampling& sampling) {
  const int ways = ways_of(options.policy);
  Cache cache(Tables(kOneThread, tables), bounded_by(log, options));
  Ledger ledger(log, tables, ways, options.sets, sampling);
  SlotAudit audit(ledger, options.sets * ways);
  RebuiltBatch rebuilt(tables.tables.size(), options.max_indices);
  std::vector<std::int32_t> before(options.max_indices);
  std::vector<std::int32_t> after(options.max_indices);

  UseLog::Reader ahead(log);
  UseLog::Reader reader(log);
  UseBatch batch;
  const auto announce = [&](std::int64_t /*number*/) {
    ahead.next(batch);
    ledger.select(batch.uses);
    cache.announce(rebuilt.of(batch, RebuiltBatch::Repeats::kDropped));
  };
  prefetch_each(options, log.batches(), announce, [&](std::int64_t /*number*/) {
    reader.next(batch);
    ledger.select(batch.uses);
    detail::probe(cache, rebuilt.of(batch, RebuiltBatch::Repeats::kDropped), before, nullptr);
    cache.prefetch(rebuilt.of(batch, RebuiltBatch::Repeats::kKept), after);
    audit.take(batch, before.data(), after.data());
    if (!batch.is_measured) cache.reset_counters();
  });
  audit.check(cache.counters().traffic);

  Cost cost = ledger.cost();
  cost.resident =
      audit.resident(tables.tables.size(), std::min(options.sets * ways, log.distinct_rows()));
  return cost;
}

std::size_t replay_bytes(const UseLog& log, const TablesOptions& tables,
                         const CacheOptions& options, const Sampling& sampling) {
  constexpr std::size_t kPerSampledSet = 40;
  constexpr std::size_t kPerIndex = sizeof(std::int64_t) + 2 * sizeof(std::int32_t);
  return Cache::memory_needed(kOneThread, tables, bounded_by(log, options)).total() +
         options.sets * ways_of(options.policy) * sizeof(std::int32_t) +
         (sampling.share < 1 ? options.sets * kPerSampledSet : 0) +
         options.max_indices * kPerIndex + 4 * log.most_uses() * sizeof(Use);
}

}  // namespace embcache::bench::plan
