#include "base/input.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <new>

namespace embcache {
namespace {

void end_inflater(z_stream* inflater) {
  inflateEnd(inflater);
  delete inflater;
}

[[noreturn]] void fail_to_read(int error, const char* action, const std::string& what) {
  throw InputError(InputError::Fault::kUnreadable,
                   fmt::format("cannot {} {}: {}", action, what, std::strerror(error)), error);
}

}  // namespace

Input::Input(const std::string& path, Trailer trailer)
    : trailer_(trailer), block_(64 << 10), inflater_(nullptr, end_inflater) {
  file_ = File::open_to_read(path);
  if (!file_) fail_to_read(errno, "open", path);
  try {
    if (!starts_member()) return;
  } catch (const InputError& error) {
    fail_to_read(error.error_number, "read", path);
  }
  constexpr int kGzipOnly = 16;
  inflater_.reset(new z_stream{});
  if (inflateInit2(inflater_.get(), MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
}

std::size_t Input::fetch(std::span<char> bytes) {
  if (is_drained_) return 0;  // A terminal would wait for more.
  const std::int64_t count = file_.read(std::as_writable_bytes(bytes));
  if (count < 0) fail_to_read(errno, "read", "on");
  fetched_ += count;
  is_drained_ = count < std::ssize(bytes);
  return count;
}

bool Input::has_input(std::size_t bytes) {
  if (input_.size() >= bytes) return true;
  const std::size_t kept = input_.size();
  std::ranges::copy(input_, block_.begin());
  input_ = std::span(block_).first(kept + fetch(std::span(block_).subspan(kept)));
  return input_.size() >= bytes;
}

bool Input::starts_member() { return has_input(2) && input_[0] == '\x1F' && input_[1] == '\x8B'; }

bool Input::find_member() {
  if (trailer_ == Trailer::kIgnored) return starts_member();
  // Tapes and some archivers pad with zeros.
  while (has_input(1) && input_[0] == 0) input_ = input_.subspan(1);
  return !input_.empty();
}

std::size_t Input::read(std::span<char> bytes) {
  std::size_t done = 0;
  if (!is_gzipped()) {
    done = std::min(bytes.size(), input_.size());
    std::copy_n(input_.begin(), done, bytes.begin());
    input_ = input_.subspan(done);
    return done + fetch(bytes.subspan(done));
  }
  while (done < bytes.size() && (is_inside_member_ || find_member())) {
    done += inflate_into(bytes.subspan(done));
  }
  return done;
}

std::size_t Input::inflate_into(std::span<char> bytes) {
  if (!is_inside_member_) inflateReset(inflater_.get());
  has_input(1);
  inflater_->next_in = reinterpret_cast<Bytef*>(input_.data());
  inflater_->avail_in = input_.size();
  inflater_->next_out = reinterpret_cast<Bytef*>(bytes.data());
  inflater_->avail_out = bytes.size();
  const int status = inflate(inflater_.get(), Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status == Z_BUF_ERROR) {
    throw InputError(InputError::Fault::kCutShort,
                     "the gzipped data ends early, so the file is cut short");
  }
  if (status != Z_OK && status != Z_STREAM_END) {
    throw InputError(InputError::Fault::kDamaged,
                     fmt::format("the gzipped data is damaged: {}",
                                 inflater_->msg != nullptr ? inflater_->msg : "zlib"));
  }
  is_inside_member_ = status == Z_OK;
  input_ = input_.last(inflater_->avail_in);
  return bytes.size() - inflater_->avail_out;
}

std::string head_of(const std::string& path, std::size_t bytes) {
  std::string head(bytes, '\0');
  try {
    head.resize(Input(path, Input::Trailer::kIgnored).read(head));
  } catch (const InputError&) {
    head.clear();
  }
  return head;
}

}  // namespace embcache
