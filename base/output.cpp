#include "base/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <climits>
#include <ext/stdio_filebuf.h>
#include <filesystem>
#include <new>
#include <system_error>
#include <tuple>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace embcache {
namespace {

namespace fs = std::filesystem;

// Apart from what a Writer throws, which has its own words.
struct CallFailure : std::system_error {
  using system_error::system_error;
};

void check_call(bool has_succeeded) {
  if (!has_succeeded) throw CallFailure(errno, std::generic_category());
}

// Where a path leads.
struct Target {
  fs::path path;                  // It need not exist.
  bool is_stream = false;         // To be appended to, not replaced.
  std::optional<int> descriptor;  // If it is one of this process's.
};

// Links are followed one by one: the last may dangle, and /proc's lead past a descriptor.
Target target_of(const std::string& given) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  fs::path path = fs::absolute(given, ignored);
  for (int links = 0; links < kMostLinks; ++links) {
    const fs::path folder = resolved_path(path.parent_path());
    path = folder / path.filename();
    if (folder.native().starts_with("/proc/") && folder.filename() == "fd") {
      const bool is_ours = folder.native().starts_with(resolved_path("/proc/self").native() + "/");
      return {path, true, is_ours ? parse_number<int>(path.filename().native()) : std::nullopt};
    }
    if (!fs::is_symlink(path, ignored)) return {path, fs::is_other(path, ignored)};
    path = folder / fs::read_symlink(path, ignored);
  }
  return {path, true};  // Opening it says what is wrong.
}

// A number that the caller left closed may by now be one of our own files, which close on exec.
bool is_given_to_write(int descriptor) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return false;
  if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) return false;
  return S_ISFIFO(status.st_mode) || (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) == 0;
}

void write_to(const File& file, const Writer& write) {
  File copy(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0));
  check_call(static_cast<bool>(copy));
  __gnu_cxx::stdio_filebuf<char> buffer(copy.descriptor(), std::ios::out, 64 << 10);
  check_call(buffer.is_open());
  copy.release();
  std::ostream out(&buffer);
  write(out);
  check_call(out.good() && buffer.close() != nullptr);
}

void append_to(const Target& target, const Writer& write) {
  // Opened again, a descriptor's file would have a position of its own.
  const File file(target.descriptor ? fcntl(*target.descriptor, F_DUPFD_CLOEXEC, 0)
                                    : open(target.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  check_call(static_cast<bool>(file));
  if (!file.size()) return write_to(file, write);
  // A writer may seek, as a zip archive's does, and must not reach what is there.
  const TempFile whole;
  write_to(whole.file(), write);
  lseek(file.descriptor(), 0, SEEK_END);
  write_to(file, [&](std::ostream& out) { copy_to(out, whole.file()); });
}

// The next contents of a file. It has no name until it is whole, which not even SIGKILL can leave
// behind, unless the file system cannot do that, as NFS cannot.
class Replacement {
 public:
  explicit Replacement(const fs::path& target) : target_(target), name_(target) {
    struct stat old = {};
    const bool exists = stat(target.c_str(), &old) == 0;
    const mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    file_ = File(open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    is_named_ = !file_ || access(file_.path().c_str(), F_OK) != 0;
    if (is_named_) {
      file_ = File(open(name_.path().c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    }
    check_call(static_cast<bool>(file_));
    if (!exists) return;
    // As far as this user and the file system allow.
    if (fchown(file_.descriptor(), old.st_uid, old.st_gid) != 0) {
      std::ignore = fchown(file_.descriptor(), static_cast<uid_t>(-1), old.st_gid);
    }
    fchmod(file_.descriptor(), mode);
  }

  void commit(const Writer& write) const {
    write_to(file_, write);
    check_call(fsync(file_.descriptor()) == 0 || errno == EINVAL);
    check_call(is_named_ || linkat(AT_FDCWD, file_.path().c_str(), AT_FDCWD, name_.path().c_str(),
                                   AT_SYMLINK_FOLLOW) == 0);
    check_call(rename(name_.path().c_str(), target_.c_str()) == 0);
  }

 private:
  fs::path target_;
  TempName name_;
  File file_;
  bool is_named_ = false;
};

class Deflater final : public std::streambuf {
 public:
  explicit Deflater(std::ostream& out) : out_(out) {
    constexpr int kGzipWindow = 16 + MAX_WBITS;
    constexpr int kMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, kMemoryLevel,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
    setp(plain_.data(), plain_.data() + plain_.size());
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() override { deflateEnd(&stream_); }

  void drain(int flush) {
    stream_.next_in = reinterpret_cast<Bytef*>(pbase());
    stream_.avail_in = static_cast<uInt>(pptr() - pbase());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(packed_.data());
      stream_.avail_out = static_cast<uInt>(packed_.size());
      deflate(&stream_, flush);
      out_.write(packed_.data(), static_cast<std::streamsize>(packed_.size() - stream_.avail_out));
    } while (stream_.avail_out == 0);
    setp(plain_.data(), plain_.data() + plain_.size());
  }

 private:
  static constexpr std::size_t kBufferBytes = 1 << 16;

  int_type overflow(int_type next) override {
    drain(Z_NO_FLUSH);
    return next == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(next));
  }

  std::ostream& out_;
  z_stream stream_{};
  std::vector<char> plain_ = std::vector<char>(kBufferBytes);
  std::vector<char> packed_ = std::vector<char>(kBufferBytes);
};

}  // namespace

fs::path resolved_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

void write_gzipped(std::ostream& out, const Writer& write) {
  Deflater deflater(out);
  std::ostream plain(&deflater);
  write(plain);
  deflater.drain(Z_FINISH);
}

void write_file(const std::string& path, const Writer& write) {
  const Target target = target_of(path);
  try {
    target.is_stream ? append_to(target, write) : Replacement(target.path).commit(write);
  } catch (const CallFailure& failure) {
    throw std::system_error(failure.code(), "cannot write " + path);
  }
}

bool Output::is_file() const {
  return !path.empty() && !is_standard_output() && !target_of(path).is_stream;
}

void Output::check() const {
  std::error_code ignored;
  if (!is_file() || !fs::is_regular_file(path, ignored)) return;
  const FileKind old = kind_of_file(path);
  if (old == FileKind::kReport || old == kind) return;
  refuse("{}: {} holds {}, which would be lost; name another file, or delete it first", flag, path,
         description_of(old));
}

void Output::prepare() const {
  if (path.empty() || is_standard_output()) return;
  const auto refuse_for = [&](const std::string& cause) {
    refuse("{}: cannot write {}: {}", flag, path, cause);
  };
  const Target target = target_of(path);
  if (target.descriptor && !is_given_to_write(*target.descriptor)) {
    refuse_for("that descriptor is not open for writing");
  }
  if (target.path.filename().native().size() > NAME_MAX) refuse_for("the name is too long");
  try {
    if (!target.path.has_filename() || fs::is_directory(path)) refuse_for("it is a folder");
    if (target.is_stream) return;
    fs::create_directories(target.path.parent_path());
    fs::create_directories(fs::absolute(path).parent_path());  // They differ in "new/../file".
    const Replacement trial(target.path);
  } catch (const std::system_error& error) {
    refuse_for(error.code().message());
  }
  check();
}

void Output::write(const Writer& write) const {
  if (is_standard_output()) return write(*standard_output);
  if (!path.empty()) write_file(path, write);
}

void Outputs::protect(const std::string& input, const std::string& role) {
  holders_.emplace(resolved_path(input), Holder{role});
}

Output Outputs::claim(Output output, const std::string& role) {
  if (output.path.empty()) return output;
  if (output.is_standard_output()) {
    if (takes_standard_output()) {
      refuse("{} and {} cannot both go to standard output", printing_flag_, output.flag);
    }
    printing_flag_ = output.flag;
    return output;
  }
  const Target target = target_of(output.path);
  const auto [held, is_new] =
      holders_.emplace(resolved_path(target.path), Holder{role, output.kind});
  if (!is_new) {
    const bool lacks_name =
        output.kind == FileKind::kTrace && held->second.kind != FileKind::kResults;
    refuse("{}: {} would be both {} and {}{}", output.flag, output.path, held->second.role, role,
           lacks_name ? "; put {name} in the path" : "");
  }
  return claimed_.emplace_back(std::move(output));
}

void Outputs::prepare() const {
  for (const Output& output : claimed_) output.prepare();
}

}  // namespace embcache
