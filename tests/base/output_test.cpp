#include "base/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/file.h"
#include "tests/support/refuses.h"
#include "tests/support/scratch_dir.h"

namespace embcache {
namespace {

class OutputFile : public ::testing::Test {
 protected:
  static void write_new(std::ostream& out) { out << "new"; }

  static int wait_status_of(const std::function<void()>& child) {
    const pid_t pid = fork();
    if (pid == 0) {
      child();
      _exit(0);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    return status;
  }

  std::string contents(const char* name) const { return testing::read_file(scratch_ / name); }

  testing::ScratchDir scratch_;
};

TEST_F(OutputFile, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const std::string path = scratch_.write("results.json", "old");
  const auto fail_halfway = [](std::ostream& out) {
    out << "ne" << std::flush;
    out.setstate(std::ios::badbit);
  };
  EXPECT_THROW(write_file(path, fail_halfway), std::system_error);
  EXPECT_EQ(contents("results.json"), "old");
  EXPECT_THAT(scratch_.names(), ::testing::ElementsAre("results.json"));
}

TEST_F(OutputFile, ALinkStaysALink) {
  std::filesystem::create_symlink(scratch_.write("target", "old"), scratch_ / "link");
  write_file(scratch_ / "link", write_new);
  EXPECT_TRUE(std::filesystem::is_symlink(scratch_ / "link"));
  EXPECT_EQ(contents("target"), "new");
}

TEST_F(OutputFile, ADanglingLinkIsFollowedAndALoopRefused) {
  std::filesystem::create_symlink("next", scratch_ / "link");
  std::filesystem::create_symlink("runs/today", scratch_ / "next");
  const Output output = {"--json", scratch_ / "link"};
  output.prepare();
  output.write(write_new);
  EXPECT_TRUE(std::filesystem::is_symlink(scratch_ / "link"));
  EXPECT_EQ(contents("runs/today"), "new");

  std::filesystem::create_symlink("loop", scratch_ / "loop");
  const Output loop = {"--json", scratch_ / "loop"};
  EXPECT_THAT([&] { loop.prepare(); }, testing::refuses("symbolic links"));
}

TEST_F(OutputFile, TwoOutputsCannotMeetThroughADanglingLink) {
  std::filesystem::create_symlink("a", scratch_ / "b");
  Outputs outputs;
  outputs.claim({"--json", scratch_ / "a"}, "one");
  const Output second = {"--csv", scratch_ / "b"};
  EXPECT_THAT([&] { outputs.claim(second, "two"); }, testing::refuses("both one and two"));
}

TEST_F(OutputFile, KeepsItsMode) {
  const std::string path = scratch_.write("results.json", "old");
  for (const mode_t mode : {0600, 0666, 0440}) {
    chmod(path.c_str(), mode);
    write_file(path, write_new);
    EXPECT_EQ(static_cast<mode_t>(std::filesystem::status(path).permissions()), mode);
  }
}

TEST_F(OutputFile, AnInheritedDescriptorIsAppendedTo) {
  for (const int flags : {O_WRONLY | O_APPEND, O_RDWR}) {
    const File log(open(scratch_.write("job.log", "one\ntwo\n").c_str(), flags));
    const Output output =
        Outputs().claim({"--json", "/dev/fd/" + std::to_string(log.descriptor())}, "it");
    EXPECT_FALSE(output.is_file());
    output.prepare();
    output.write([](std::ostream& out) { (out << "few").seekp(0) << 'n'; });
    ASSERT_EQ(write(log.descriptor(), "!", 1), 1);
    EXPECT_EQ(contents("job.log"), "one\ntwo\nnew!");
  }
}

TEST_F(OutputFile, StandardOutputByNameIsAppendedTo) {
  const std::string log = scratch_.write("job.log", "old ");
  const int status = wait_status_of([&] {
    dup2(open(log.c_str(), O_WRONLY | O_APPEND), STDOUT_FILENO);
    write_file("/dev/stdout", write_new);
  });
  EXPECT_EQ(status, 0);
  EXPECT_EQ(contents("job.log"), "old new");
}

TEST_F(OutputFile, ADescriptorThatWasNotGivenToWriteIsRefused) {
  const TempFile ours;
  const File input(open(scratch_.write("input", "").c_str(), O_RDONLY));
  for (const int descriptor : {ours.file().descriptor(), input.descriptor(), 999}) {
    const Output output = {"--json", "/dev/fd/" + std::to_string(descriptor)};
    EXPECT_THAT([&] { output.prepare(); }, testing::refuses("not open for writing"));
  }
}

TEST_F(OutputFile, ASignalLeavesNothingBehind) {
  const std::string path = scratch_.write("results.json", "old");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    const int status = wait_status_of([&] {
      std::signal(signal, SIG_DFL);
      const TempName named(path);
      std::ofstream(named.path()) << "half";
      write_file(path, [&](std::ostream& out) {
        out << "ne" << std::flush;
        std::raise(signal);
      });
    });
    EXPECT_EQ(WTERMSIG(status), signal);
    EXPECT_EQ(contents("results.json"), "old");
    EXPECT_THAT(scratch_.names(), ::testing::ElementsAre("results.json"));
  }
}

TEST_F(OutputFile, TheProcessKeepsItsOwnSignalHandlers) {
  static volatile std::sig_atomic_t heard = 0;
  void (*const handler)(int) = [](int signal) { heard = signal; };
  const auto old_interrupt = std::signal(SIGINT, handler);
  const auto old_termination = std::signal(SIGTERM, SIG_DFL);
  write_file(scratch_ / "page", [](std::ostream& out) {
    std::raise(SIGINT);
    write_new(out);
  });
  EXPECT_EQ(heard, SIGINT);
  EXPECT_EQ(contents("page"), "new");
  EXPECT_EQ(std::signal(SIGINT, old_interrupt), handler);
  EXPECT_EQ(std::signal(SIGTERM, old_termination), SIG_DFL);
}

TEST_F(OutputFile, NeverTakesAClosedStandardDescriptor) {
  const int status = wait_status_of([&] {
    const auto can_print = [] { return write(1, "!", 1) == 1 || write(2, "!", 1) == 1; };
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    write_file(scratch_ / "out", [&](std::ostream& out) { out << (can_print() ? "" : "new"); });
    reserve_standard_descriptors();
    if (open((scratch_ / "out").c_str(), O_WRONLY) <= STDERR_FILENO || can_print()) _exit(1);
  });
  EXPECT_EQ(status, 0);
  EXPECT_EQ(contents("out"), "new");
}

TEST_F(OutputFile, IsKnownByItsContents) {
  using enum FileKind;
  const std::string blank(100'000, ' ');
  const std::vector<std::pair<std::string, FileKind>> cases = {
      {"", kReport},
      {"placeholder\n", kReport},
      {"1,2,3\n", kLog},
      {"{\n\"schema_version\": 1, \"runs\": [{\"results\": 3}]}\n", kReport},
      {"{\n\"schema_version\": 1, \"traces\": [" + blank + "]}", kReport},
      {"{\n\"schema_version\": 1, \"sweep\": {" + blank + "}, \"results\": []}", kResults},
      {"\xEF\xBB\xBF{\"note\": \"results\", \"traceEvents\": []}", kTrace},
      {R"([{"name": "k", "ph": "X"}])", kTrace},
      {"// Nightly\n{\"sweeps\": []}", kSuite},
      {"1\n2\n", kLog},
      {"user,items\r7,30\r", kLog},
      {"[1, 2]\t3\n[4]\t5\n", kLog},
      {"\"user\n1\n2\n", kLog},
      {"{\"user\": 1}\n{\"user\": 2}\n", kLog},
      {std::string("PAR1\x15\0", 6), kOther},
      {"\x1F\x8B\x08", kOther},
      {std::string(200'000, '['), kOther}};
  for (const auto& [bytes, kind] : cases) {
    EXPECT_EQ(kind_of_file(scratch_.write("file", bytes)), kind) << bytes.substr(0, 60);
  }
}

}  // namespace
}  // namespace embcache
