// Open files and temporary ones. Input and Output are built on these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <utility>

namespace embcache {

// Owns a descriptor, which is never 0, 1 or 2: where one of those is closed, what the process
// prints would land in the file.
class File {
 public:
  // Takes what a system call returned. After a failure it is false, and errno says why.
  explicit File(int descriptor = -1);
  File(File&& other) noexcept : descriptor_(other.release()) {}
  File& operator=(File&& other) noexcept;
  ~File();

  static File open_to_read(const std::string& path);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  // Empty unless it is a regular file.
  std::optional<std::int64_t> size() const;

  // These fill `bytes` unless the file ends first, and return how many, or -1 with errno set.
  // Threads can read by position at once.
  std::int64_t read(std::span<std::byte> bytes) const;
  std::int64_t read(std::int64_t position, std::span<std::byte> bytes) const;

  // A name under which a library can open it again, even if it is in no folder.
  std::string path() const;

 private:
  int descriptor_;
};

// A file in $TMPDIR that has no name, so even a killed process leaves nothing behind. It is read
// and written by position, which threads can do at once. Failures throw std::system_error.
class TempFile {
 public:
  TempFile();

  static std::string folder();

  void write(std::int64_t position, std::span<const std::byte> bytes);
  void read(std::int64_t position, std::span<std::byte> bytes) const;
  const File& file() const { return file_; }

 private:
  File file_;
};

// An unused name beside `neighbour`, for a file that cannot do without one. The file is removed at
// the end of the scope, or when a signal ends the process. Signals that the process handles or
// ignores, as Python does SIGINT, are left to it.
class TempName {
 public:
  explicit TempName(const std::string& neighbour, const char* extension = ".tmp");
  TempName(const TempName&) = delete;
  TempName& operator=(const TempName&) = delete;
  ~TempName();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::size_t slot_ = 0;
};

// All of a small file, such as one under /proc. Empty if it cannot be read.
std::string contents_of(const std::string& path);

// Throws std::system_error if the file cannot be read.
void copy_to(std::ostream& out, const File& file);

// For main(). Fills those of descriptors 0, 1 and 2 that are closed with ones that fail in the same
// way, so that no library's file takes their place.
void reserve_standard_descriptors();

}  // namespace embcache
