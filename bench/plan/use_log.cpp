#include "bench/plan/use_log.h"

#include <algorithm>

#include "base/error.h"
#include "bench/plan/row_history.h"

namespace embcache::bench::plan {
namespace {

// Smaller pieces of the file go through a buffer of this size.
constexpr std::int64_t kBufferBytes = 1 << 16;

struct BatchHeader {
  std::int32_t number;
  std::int32_t has_indices;
  std::int64_t uses;
};

}  // namespace

UseLog::UseLog(const BatchSource& source, const TablesOptions& tables)
    : warmup_batches_(source.warmup_batches), tables_(tables.tables.size()) {
  if (source.shape.batches > INT32_MAX) {
    refuse("a plan takes at most {} batches, not {}; raise --batch-size or give --iters", INT32_MAX,
           source.shape.batches);
  }
  RowHistory history(tables);
  std::vector<std::byte> pending;
  UseBatch batch;
  const auto stream = source.open();
  for (const HostBatch* requests = nullptr; (requests = stream->next()) != nullptr;
       ++batch.number) {
    batch.is_measured = batch.number >= warmup_batches_;
    batch.has_indices = !requests->indices.empty();
    history.take(*requests, batch);
    most_uses_ = std::max(most_uses_, std::ssize(batch.uses));
    append(batch, pending);
    if (!batch.is_measured) continue;
    for (const Use& use : batch.uses) {
      TableUses& table = tables_[use.table];
      table.lookups += use.lookups;
      table.cold_lookups += use.last_batch == kNeverUsed ? use.lookups : 0;
      table.cold_rows += use.last_batch == kNeverUsed ? 1 : 0;
    }
  }
  write(pending);
  history.list_rows(tables_);
}

std::int64_t UseLog::lookups() const {
  std::int64_t sum = 0;
  for (const TableUses& table : tables_) sum += table.lookups;
  return sum;
}

std::int64_t UseLog::distinct_rows() const {
  std::int64_t sum = 0;
  for (const TableUses& table : tables_) sum += std::ssize(table.rows);
  return sum;
}

void UseLog::append(const UseBatch& batch, std::vector<std::byte>& pending) {
  const BatchHeader header = {batch.number, batch.has_indices ? 1 : 0, std::ssize(batch.uses)};
  for (const std::span<const std::byte> bytes :
       {std::as_bytes(std::span(&header, 1)), std::as_bytes(std::span(batch.uses))}) {
    if (std::ssize(pending) + std::ssize(bytes) <= kBufferBytes) {
      pending.insert(pending.end(), bytes.begin(), bytes.end());
      continue;
    }
    write(pending);
    pending.clear();
    write(bytes);
  }
}

void UseLog::write(std::span<const std::byte> bytes) {
  file_.write(file_bytes_, bytes);
  file_bytes_ += std::ssize(bytes);
}

bool UseLog::Reader::next(UseBatch& batch) {
  if (taken_ == buffer_.size() && position_ == log_.file_bytes_) return false;
  BatchHeader header{};
  read(std::as_writable_bytes(std::span(&header, 1)));
  batch.number = header.number;
  batch.is_measured = header.number >= log_.warmup_batches_;
  batch.has_indices = header.has_indices != 0;
  batch.uses.resize(header.uses);
  read(std::as_writable_bytes(std::span(batch.uses)));
  return true;
}

void UseLog::Reader::read(std::span<std::byte> bytes) {
  const std::size_t buffered = std::min(bytes.size(), buffer_.size() - taken_);
  std::copy_n(buffer_.begin() + static_cast<std::ptrdiff_t>(taken_), buffered, bytes.begin());
  taken_ += buffered;
  bytes = bytes.subspan(buffered);
  if (bytes.empty()) return;

  log_.file_.read(position_, bytes);
  position_ += std::ssize(bytes);
  buffer_.resize(std::min(kBufferBytes, log_.file_bytes_ - position_));
  log_.file_.read(position_, buffer_);
  position_ += std::ssize(buffer_);
  taken_ = 0;
}

}  // namespace embcache::bench::plan
