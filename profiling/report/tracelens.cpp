#include "profiling/report/tracelens.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

namespace embcache::profiling {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTraceLens = "TraceLens_generate_perf_report_pytorch";

struct NotInstalled : std::runtime_error {
  using runtime_error::runtime_error;
};

// With no shell, so a path stays one word. All that the program prints goes to `log`.
bool run_program(std::vector<std::string> words, const File& log) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) throw NotInstalled(words[0] + " is not on the PATH");
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR)
      throw std::system_error(errno, std::generic_category(), "cannot wait for " + words[0]);
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

// Where Python puts the cause.
std::string last_line_of(const File& file) {
  std::stringstream in;
  copy_to(in, file);
  std::string last;
  for (std::string line; std::getline(in, line);) {
    if (!trimmed(line).empty()) last = line;
  }
  return last;
}

fs::path write_workbook(const std::string& trace) {
  fs::path workbook = trace;
  if (workbook.extension() == ".gz") workbook.replace_extension();
  if (workbook.extension() == ".json") workbook.replace_extension();
  workbook += ".tracelens.xlsx";
  const Output output = {"--tracelens", workbook, FileKind::kWorkbook};
  output.check();
  const TempName made(trace, ".xlsx");  // TraceLens goes by the extension.
  const TempFile log;
  const bool has_succeeded = run_program(
      {kTraceLens, "--profile_json_path", fs::absolute(trace), "--output_xlsx_path", made.path()},
      log.file());
  const File file = File::open_to_read(made.path());
  if (!has_succeeded || !file) {
    throw std::runtime_error("its last line was " + in_quotes(last_line_of(log.file())));
  }
  output.write([&](std::ostream& out) { copy_to(out, file); });
  return workbook;
}

}  // namespace

void run_tracelens(const std::vector<std::string>& traces, bool are_of_gpu, std::ostream& out,
                   const std::function<void(const std::string&)>& warn) {
  out.flush();
  for (const std::string& trace : traces) {
    if (!are_of_gpu) {
      return warn(
          "--tracelens: TraceLens rejects traces without GPU work, so it was not run; 'embcache "
          "trace analyze' reads these");
    }
    try {
      const fs::path workbook = write_workbook(trace);
      out << "TraceLens: " << workbook.string() << std::endl;
    } catch (const NotInstalled& error) {
      return warn(
          fmt::format("--tracelens: {}; install it from github.com/AMD-AGI/TraceLens (PyPI's "
                      "package of that name is another one)",
                      error.what()));
    } catch (const std::exception& error) {
      warn(fmt::format("--tracelens: no workbook for {}: {}", trace, error.what()));
    }
  }
}

}  // namespace embcache::profiling
