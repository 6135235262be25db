#include "base/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <random>
#include <sstream>
#include <system_error>
#include <vector>

namespace embcache {
namespace {

// Calls step(done) until `size` bytes are done or it does none. Returns how many, or -1.
template <typename Step>
std::int64_t transfer(std::size_t size, const Step& step) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = step(done);
    if (count == 0) break;
    if (count > 0) done += count;
    if (count < 0 && errno != EINTR) return -1;
  }
  return static_cast<std::int64_t>(done);
}

[[noreturn]] void fail_temp_file(const char* action, int error) {
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} a temporary file in {} (TMPDIR picks the folder)",
                                      action, TempFile::folder()));
}

// A signal handler can take no lock and follow no pointer that another thread may free.
struct NameSlot {
  std::atomic<pid_t> owner;  // 0 if free. A forked child must leave its parent's files.
  std::array<char, PATH_MAX> path;
};
std::array<NameSlot, 32> name_slots;
std::mutex name_slots_mutex;

void remove_names_and_end(int signal) {
  for (const NameSlot& slot : name_slots) {
    if (slot.owner == getpid()) unlink(slot.path.data());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void swap_fatal_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1,
                           SIGUSR2, SIGXCPU, SIGXFSZ}) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == from) {
      std::signal(signal, to);
    }
  }
}

bool is_free(const NameSlot& slot) { return slot.owner != getpid(); }

}  // namespace

File::File(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return;
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open_to_read(const std::string& path) {
  return File(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<std::int64_t> File::size() const {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

std::int64_t File::read(std::span<std::byte> bytes) const {
  return transfer(bytes.size(), [&](std::size_t done) {
    return ::read(descriptor_, &bytes[done], bytes.size() - done);
  });
}

std::int64_t File::read(std::int64_t position, std::span<std::byte> bytes) const {
  return transfer(bytes.size(), [&](std::size_t done) {
    return pread(descriptor_, &bytes[done], bytes.size() - done, position + done);
  });
}

std::string File::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

TempFile::TempFile() {
  std::string path = folder() + "/embcache-XXXXXX";
  file_ = File(mkostemp(path.data(), O_CLOEXEC));
  if (!file_) fail_temp_file("make", errno);
  unlink(path.c_str());
}

std::string TempFile::folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

void TempFile::write(std::int64_t position, std::span<const std::byte> bytes) {
  const std::int64_t count = transfer(bytes.size(), [&](std::size_t done) {
    return pwrite(file_.descriptor(), &bytes[done], bytes.size() - done, position + done);
  });
  if (count != std::ssize(bytes)) fail_temp_file("write", count < 0 ? errno : ENOSPC);
}

void TempFile::read(std::int64_t position, std::span<std::byte> bytes) const {
  const std::int64_t count = file_.read(position, bytes);
  if (count != std::ssize(bytes)) fail_temp_file("read", count < 0 ? errno : EIO);
}

// The name is random, since the hosts that share a folder may have the same process ids.
TempName::TempName(const std::string& neighbour, const char* extension)
    : path_(std::filesystem::absolute(neighbour).replace_filename(
          fmt::format(".embcache-{:08x}{}", std::random_device()(), extension))) {
  const std::lock_guard lock(name_slots_mutex);
  slot_ = std::ranges::find_if(name_slots, is_free) - name_slots.begin();
  if (slot_ == name_slots.size()) return;
  NameSlot& slot = name_slots[slot_];
  slot.path[path_.copy(slot.path.data(), slot.path.size() - 1)] = '\0';
  slot.owner = getpid();
  swap_fatal_handlers(SIG_DFL, remove_names_and_end);
}

TempName::~TempName() {
  unlink(path_.c_str());
  const std::lock_guard lock(name_slots_mutex);
  if (slot_ < name_slots.size()) name_slots[slot_].owner = 0;
  if (std::ranges::all_of(name_slots, is_free)) swap_fatal_handlers(remove_names_and_end, SIG_DFL);
}

std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void copy_to(std::ostream& out, const File& file) {
  std::vector<char> block(64 << 10);
  for (std::int64_t at = 0, count = 1; count > 0 && out; at += count) {
    count = file.read(at, std::as_writable_bytes(std::span(block)));
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read it back");
    out.write(block.data(), count);
  }
}

void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // open() takes the lowest free number, which is this one.
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_PATH);
  }
}

}  // namespace embcache
