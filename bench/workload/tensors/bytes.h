// The bytes of a file, a zip member or a temporary file, read by position and never held whole.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace embcache::bench::tensors {

inline constexpr std::int64_t kCopyBytes = 1 << 18;  // What one step of a long copy moves.

// What tells a large tensor file from a bomb.
struct TensorLimits {
  std::int64_t free_bytes = std::int64_t{1} << 30;  // What any file may unpack to.
  std::int64_t expansion = 500;                     // Past that. Deflate reaches 1,032.

  void check(std::int64_t packed, std::uint64_t unpacked) const {
    if (unpacked <= static_cast<std::uint64_t>(std::max(free_bytes, expansion * packed))) return;
    refuse("{} of it unpack to {}, which is over {} and over {} times as much; save it unpacked",
           byte_size(packed), byte_size(unpacked), byte_size(free_bytes), expansion);
  }
};

class Bytes {
 public:
  virtual ~Bytes() = default;

  virtual std::int64_t size() const = 0;

  // Throws UsageError past the end.
  void read(std::int64_t position, std::span<std::byte> bytes) const;

 private:
  virtual void fetch(std::int64_t position, std::span<std::byte> bytes) const = 0;
};
using SharedBytes = std::shared_ptr<const Bytes>;

// A stretch of some bytes.
struct Region {
  SharedBytes bytes;
  std::int64_t position = 0;
  std::int64_t size = 0;

  static Region whole(const SharedBytes& bytes) { return {bytes, 0, bytes->size()}; }

  // The first `count` bytes, or all if there are fewer.
  std::string head(std::int64_t count) const;
};

class ScratchBytes final : public Bytes {
 public:
  std::int64_t size() const override { return size_; }
  void write(std::int64_t position, std::span<const std::byte> bytes);
  void append(std::span<const std::byte> bytes) { write(size_, bytes); }

 private:
  void fetch(std::int64_t position, std::span<std::byte> bytes) const override {
    file_.read(position, bytes);
  }

  TempFile file_;
  std::int64_t size_ = 0;
};

// A regular file as it is on disk.
SharedBytes open_file(const std::string& path);

bool is_gzip(const SharedBytes& file);

// Unpacks a gzipped file into a temporary one.
SharedBytes gunzip(const std::string& path, const TensorLimits& limits);

}  // namespace embcache::bench::tensors
