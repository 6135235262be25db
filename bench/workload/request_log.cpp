#include "bench/workload/request_log.h"

#include <embcache/types.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "bench/workload/formats.h"
#include "bench/workload/spool.h"
#include "embcache/detail/arithmetic.h"

namespace embcache::bench {
namespace {

const RequestFormat* format_of_file(const std::string& file) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(file, error);
  if (!exists(status)) refuse("cannot open {}: {}", file, error.message());
  return std::find_if(kRequestFormats.begin(), kRequestFormats.end() - 1,
                      [&](const RequestFormat& format) {
                        return is_regular_file(status) && format.recognises(file);
                      });
}

const RequestFormat& format_of_files(const std::vector<std::string>& files) {
  const RequestFormat* format = format_of_file(files.at(0));
  for (std::size_t i = 1; i < files.size(); ++i) {
    const RequestFormat* next = format_of_file(files[i]);
    if (next == format) continue;
    refuse("--requests: {} holds {} and {} does not; give files of one kind",
           files[next < format ? i : i - 1], std::min(next, format)->contents,
           files[next < format ? i - 1 : i]);
  }
  return *format;
}

}  // namespace

bool are_tensor_files(const std::vector<std::string>& files) {
  return !format_of_files(files).has_columns;
}

class RequestLog::Stream final : public BatchStream {
 public:
  Stream(const RequestLog& log, std::int64_t batch_size, const WorkloadShape& shape)
      : log_(log),
        batch_size_(batch_size),
        batches_(shape.batches),
        batch_(room_for_batch(shape)) {}

  const HostBatch* next() override {
    if (next_ == batches_) return nullptr;
    log_.read(batch_size_, next_++, batch_);
    return &batch_;
  }

 private:
  const RequestLog& log_;
  std::int64_t batch_size_;
  std::int64_t batches_;
  std::int64_t next_ = 0;
  HostBatch batch_;
};

RequestLog::RequestLog(const LogOptions& options, const Warn& warn)
    : RequestLog(format_of_files(options.files).open(options, warn)) {}

RequestLog::RequestLog(std::unique_ptr<SampleStore> store) : store_(std::move(store)) {
  for (const std::int64_t samples : store_->saved_batches()) {
    saved_starts_.push_back(saved_starts_.back() + samples);
  }
}

std::int64_t RequestLog::batch_count(std::int64_t batch_size) const {
  if (batch_size == kAsSaved) return std::ssize(saved_starts_) - 1;
  return detail::ceil_div(samples(), batch_size);
}

std::int64_t RequestLog::first_sample(std::int64_t batch_size, std::int64_t batch) const {
  return batch_size == kAsSaved ? saved_starts_[batch] : std::min(batch * batch_size, samples());
}

void RequestLog::read(std::int64_t batch_size, std::int64_t batch, HostBatch& into) const {
  batch %= batch_count(batch_size);
  store_->read(first_sample(batch_size, batch), first_sample(batch_size, batch + 1), into);
}

std::int64_t RequestLog::indices_in(std::int64_t batch_size, std::int64_t first,
                                    std::int64_t last) const {
  const std::int64_t count = batch_count(batch_size);
  const auto before = [&](std::int64_t batch) {
    const std::int64_t in_epoch = store_->indices_in(0, first_sample(batch_size, batch % count));
    return in_epoch + (batch < count ? 0 : batch / count * store_->indices_in(0, samples()));
  };
  return before(last) - before(first);
}

WorkloadShape RequestLog::shape(std::int64_t batch_size, std::int64_t batches) const {
  const std::int64_t tables = std::ssize(store_->table_rows());
  WorkloadShape shape = {.table_rows = store_->table_rows(), .batches = batches};
  // Every epoch is the same, so each batch is looked at once.
  const std::int64_t count = batch_count(batch_size);
  for (std::int64_t batch = 0; batch < std::min(batches, count); ++batch) {
    const std::int64_t times = detail::ceil_div(batches - batch, count);
    const std::int64_t indices = indices_in(batch_size, batch, batch + 1);
    const std::int64_t samples =
        first_sample(batch_size, batch + 1) - first_sample(batch_size, batch);
    if (indices > kMaxIndices || samples * tables > kMaxIndices) {
      refuse("a batch of {} samples has more than the {} {} that it can hold; lower --batch-size",
             samples, kMaxIndices, indices > kMaxIndices ? "indices" : "bags");
    }
    shape.indices += times * indices;
    shape.offsets += times * (samples * tables + 1);
    shape.max_indices = std::max(shape.max_indices, indices);
    shape.max_samples = std::max(shape.max_samples, samples);
  }
  return shape;
}

std::vector<HostBatch> RequestLog::cut(std::int64_t batch_size, std::int64_t batches) const {
  std::vector<HostBatch> cut(batches);
  for (std::int64_t batch = 0; batch < batches; ++batch) read(batch_size, batch, cut[batch]);
  return cut;
}

BatchSource RequestLog::source(std::int64_t batch_size, const WorkloadShape& shape) const {
  return {.shape = shape,
          .open = [=, this] { return std::make_unique<Stream>(*this, batch_size, shape); },
          .stream_bytes = batch_bytes_of(shape) + 2 * kSpoolBufferBytes};
}

}  // namespace embcache::bench
