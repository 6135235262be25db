#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"

struct z_stream_s;

namespace embcache {

// For a reader that words a failure in its own way.
struct InputError : UsageError {
  enum class Fault { kUnreadable, kCutShort, kDamaged };

  InputError(Fault fault, const std::string& message, int error_number = 0)
      : UsageError(message), fault(fault), error_number(error_number) {}

  Fault fault;
  int error_number;  // Why it is unreadable.
};

// The bytes of a file or a pipe, inflated if they are gzipped. zlib's gzread would do, but for one
// thing: it takes a member with a damaged start for the end of the data.
class Input {
 public:
  // What follows a gzip member and is not one. Only a format that marks its own end may ignore it.
  enum class Trailer { kRefused, kIgnored };

  // Throws InputError naming the file.
  explicit Input(const std::string& path, Trailer trailer = Trailer::kRefused);

  // Fills `bytes`, unless the data ends first. Throws InputError with the cause, but not the place.
  std::size_t read(std::span<char> bytes);

  const File& file() const { return file_; }
  bool is_gzipped() const { return inflater_ != nullptr; }

  // Of the file itself, so far.
  std::int64_t bytes_taken() const { return fetched_ - std::ssize(input_); }

 private:
  std::size_t fetch(std::span<char> bytes);
  bool has_input(std::size_t bytes);
  bool starts_member();
  bool find_member();
  std::size_t inflate_into(std::span<char> bytes);

  File file_;
  Trailer trailer_;
  std::vector<char> block_;
  std::span<char> input_;  // What is left of the block.
  std::int64_t fetched_ = 0;
  bool is_drained_ = false;
  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> inflater_;
  bool is_inside_member_ = false;
};

// The first bytes of a regular file, inflated. Empty if they cannot be read.
std::string head_of(const std::string& path, std::size_t bytes);

}  // namespace embcache
