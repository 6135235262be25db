#include "bench/results/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <fstream>
#include <random>
#include <system_error>

#include "bench/usage_error.h"

namespace embcache::bench {
namespace {

namespace fs = std::filesystem;

// A pipe or /dev/null must be written to, not replaced.
bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Beside the file that `path` leads to, so that a symbolic link stays one. The name is random,
// since the hosts that share a folder may have the same process ids.
class Temporary {
 public:
  explicit Temporary(const fs::path& path)
      : target_(fs::weakly_canonical(fs::absolute(path))),
        path_(target_.parent_path() / fmt::format(".embcache-{:08x}.tmp", std::random_device()())) {
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() { unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }

  bool commit() const {
    const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    const bool is_stored = fsync(file) == 0 || errno == EINVAL;
    close(file);
    return is_stored && rename(path_.c_str(), target_.c_str()) == 0;
  }

 private:
  fs::path target_;
  fs::path path_;
};

bool write_in_place(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream out(path, std::ios::binary);
  if (out) write(out);
  out.close();
  return out.good();
}

}  // namespace

fs::path resolved_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

void prepare_output(std::string_view flag, const fs::path& path) {
  if (is_special(path)) return;
  const auto refuse_for = [&](const std::string& cause) {
    refuse("{}: cannot write {}: {}", flag, path.string(), cause);
  };
  if (path.filename().native().size() > NAME_MAX) refuse_for("the name is too long");
  try {
    if (!path.has_filename() || fs::is_directory(path)) refuse_for("it is a folder");
    fs::create_directories(fs::absolute(path).parent_path());
    const Temporary temporary(path);
    if (!std::ofstream(temporary.path())) refuse_for(std::strerror(errno));
  } catch (const fs::filesystem_error& error) {
    refuse_for(error.code().message());
  }
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  const auto check = [&](bool has_succeeded) {
    if (has_succeeded) return;
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  };
  if (is_special(path)) return check(write_in_place(path, write));
  const Temporary temporary(path);
  check(write_in_place(temporary.path(), write) && temporary.commit());
}

}  // namespace embcache::bench
