// Every file that is written goes through here.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "base/file_kind.h"

namespace embcache {

// Absolute, and without symbolic links as far as it exists.
std::filesystem::path resolved_path(const std::filesystem::path& path);

using Writer = std::function<void(std::ostream&)>;

// Appends to a pipe, a device or an inherited descriptor such as /dev/stdout. Otherwise it writes
// beside the file that `path` leads to and renames, so a reader sees the old file or the whole new
// one. The mode is kept, and a signal leaves nothing behind. Failures throw std::system_error.
// `path` should be that of a prepared Output.
void write_file(const std::string& path, const Writer& write);

// Sends what `write` writes on to `out` as one gzip member. A failure leaves `out` bad, or throws.
void write_gzipped(std::ostream& out, const Writer& write);

// Where a flag sends something.
struct Output {
  std::string flag;
  std::string path;  // Empty if the flag was not given, and then nothing is written.
  FileKind kind = FileKind::kReport;
  std::ostream* standard_output = nullptr;  // What "-" means, for a flag that takes it.

  bool is_standard_output() const { return path == "-" && standard_output != nullptr; }

  // Whether a write replaces the last one, and can be read back.
  bool is_file() const;

  // Throws UsageError naming the flag if the file holds something of another kind.
  void check() const;

  // The same, and if the file could not be written. It makes the folder.
  void prepare() const;

  void write(const Writer& write) const;
};

// All that a command reads and writes. It names them before any work, so that none is lost.
class Outputs {
 public:
  // Inputs come first. `role` is for a refusal: "a request file".
  void protect(const std::string& input, const std::string& role);

  // Throws UsageError if the path is an input or another output. It changes nothing on disk.
  Output claim(Output output, const std::string& role);

  // Output::prepare() for each.
  void prepare() const;

  bool takes_standard_output() const { return !printing_flag_.empty(); }

 private:
  struct Holder {
    std::string role;
    std::optional<FileKind> kind;  // Of an output.
  };

  std::map<std::string, Holder> holders_;
  std::vector<Output> claimed_;
  std::string printing_flag_;
};

}  // namespace embcache
