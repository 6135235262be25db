// Buffered passes through a TempFile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/file.h"

namespace embcache::bench {

inline constexpr std::size_t kSpoolBufferBytes = 64 << 10;

class SpoolWriter {
 public:
  void write(const void* from, std::size_t bytes) {
    if (bytes > buffer_.size() - held_) return write_through(from, bytes);
    std::memcpy(buffer_.data() + held_, from, bytes);
    held_ += bytes;
  }

  template <typename T>
  void put(T value) {
    write(&value, sizeof(value));
  }

  std::int64_t size() const { return written_ + static_cast<std::int64_t>(held_); }

  // The file holds what was written before the last flush.
  void flush();
  const TempFile& file() const { return file_; }

 private:
  void write_through(const void* from, std::size_t bytes);

  TempFile file_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kSpoolBufferBytes);
  std::size_t held_ = 0;
  std::int64_t written_ = 0;
};

// Reads the bytes [begin, end) in order.
class SpoolReader {
 public:
  SpoolReader(const TempFile& file, std::int64_t begin, std::int64_t end)
      : file_(&file), next_(begin), end_(end) {}

  void read(void* to, std::size_t bytes) {
    if (bytes >= buffer_.size() - at_) return read_through(to, bytes);
    std::memcpy(to, buffer_.data() + at_, bytes);
    at_ += bytes;
  }

  template <typename T>
  T get() {
    T value{};
    read(&value, sizeof(value));
    return value;
  }

  std::int64_t position() const { return next_ - static_cast<std::int64_t>(buffer_.size() - at_); }
  bool is_at_end() const { return position() == end_; }

 private:
  void read_through(void* to, std::size_t bytes);

  const TempFile* file_;
  std::int64_t next_;
  std::int64_t end_;
  std::vector<std::byte> buffer_;
  std::size_t at_ = 0;
};

}  // namespace embcache::bench
