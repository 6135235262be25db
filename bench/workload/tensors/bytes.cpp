#include "bench/workload/tensors/bytes.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/input.h"

namespace embcache::bench::tensors {
namespace {

class FileBytes final : public Bytes {
 public:
  FileBytes(const std::string& path, std::int64_t size)
      : file_(File::open_to_read(path)), size_(size) {
    if (!file_) refuse("cannot be read: {}", std::strerror(errno));
  }

  std::int64_t size() const override { return size_; }

 private:
  void fetch(std::int64_t position, std::span<std::byte> bytes) const override {
    const std::int64_t count = file_.read(position, bytes);
    if (count == std::ssize(bytes)) return;
    refuse("cannot be read: {}", count < 0 ? std::strerror(errno) : "it shrank");
  }

  File file_;
  std::int64_t size_;
};

}  // namespace

void Bytes::read(std::int64_t position, std::span<std::byte> bytes) const {
  if (position < 0 || position > size() - std::ssize(bytes)) refuse("the file is cut short");
  if (!bytes.empty()) fetch(position, bytes);
}

std::string Region::head(std::int64_t count) const {
  std::string text(std::min(count, size), '\0');
  bytes->read(position, std::as_writable_bytes(std::span(text)));
  return text;
}

void ScratchBytes::write(std::int64_t position, std::span<const std::byte> bytes) {
  file_.write(position, bytes);
  size_ = std::max(size_, position + std::ssize(bytes));
}

SharedBytes open_file(const std::string& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) refuse("cannot be read: {}", std::strerror(errno));
  if (!S_ISREG(status.st_mode)) refuse("tensors are read from a file, not a pipe or a folder");
  return std::make_shared<FileBytes>(path, status.st_size);
}

bool is_gzip(const SharedBytes& file) { return Region::whole(file).head(2) == "\x1F\x8B"; }

SharedBytes gunzip(const std::string& path, const TensorLimits& limits) {
  const auto unpacked = std::make_shared<ScratchBytes>();
  std::vector<char> buffer(kCopyBytes);
  try {
    Input input(path, Input::Trailer::kIgnored);
    while (const std::size_t count = input.read(buffer)) {
      // Against what has been read so far, so that a long bomb is stopped as soon as a short one.
      limits.check(input.bytes_taken(), unpacked->size() + count);
      unpacked->append(std::as_bytes(std::span(buffer).first(count)));
    }
  } catch (const InputError& error) {
    using enum InputError::Fault;
    if (error.fault == kUnreadable) refuse("cannot be read: {}", std::strerror(error.error_number));
    refuse("the gzip data is {}", error.fault == kCutShort ? "cut short" : "damaged");
  }
  return unpacked;
}

}  // namespace embcache::bench::tensors
