#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>

#include "bench/nightly/sqlite.h"
#include "tests/dashboards/nights.h"
#include "tests/support/command.h"
#include "tests/support/paths.h"

namespace embcache::testing {
namespace {

using ::testing::HasSubstr;
using HistoryDatabase = bench::sqlite::Database;

class History : public ::testing::Test {
 protected:
  std::string night(int number, int results = 2) const {
    bench::Report report = made_up_night(number, {made_up_result(kHostileName)});
    for (int i = 1; i < results; ++i) report.results.push_back(made_up_result(std::to_string(i)));
    return save_night(dir_, fmt::format("{}.json", number), report);
  }

  Command run(const std::string& line) const { return Command(line, {"--db", db_}); }
  Json listed() const { return Json::parse(run("history list --json -").out).at("runs"); }
  HistoryDatabase open() const { return {db_, HistoryDatabase::IfMissing::kCreate}; }

  void expect_refusal(const std::string& line, const std::string& cause) const {
    const std::string before = read_file(db_);
    const Command refused = run(line);
    EXPECT_EQ(refused.status, 2) << line;
    EXPECT_THAT(refused.log, HasSubstr(cause));
    EXPECT_TRUE(read_file(db_) == before) << line;
  }

  pid_t add_in_child(const std::string& files, const std::function<void()>& first) const {
    const pid_t child = fork();
    if (child != 0) return child;
    first();
    _exit(run("history add " + files).status);
  }

  // The child gets `on_limit` in the write that would take a file beyond `bytes`.
  int add_with_size_limit(const std::string& file, rlim_t bytes, void (*on_limit)(int)) const {
    return status_of(add_in_child(file, [&] {
      const rlimit limit = {bytes, bytes};
      std::signal(SIGXFSZ, on_limit);
      setrlimit(RLIMIT_FSIZE, &limit);
    }));
  }

  // As a shell gives it.
  static int status_of(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

  static void kill_self(int /*signal*/) { raise(SIGKILL); }

  ScratchDir dir_;
  std::string db_ = dir_ / "history.db";
};

TEST_F(History, GivesBackEachRunWholeAndTheLatestByDate) {
  Json later = read_json(night(5));
  later["a_later_release_adds"] = {{"this", 1}};
  later["context"]["date"] = "2026-01-06 04:00:00+02:00";
  const std::string file = dir_.write("later.json", later.dump() + "\n");
  EXPECT_THAT(run("history add " + file + " " + night(1)).out, HasSubstr("is added as run 2"));
  EXPECT_EQ(run("history get").out, read_file(file));
  EXPECT_EQ(run("history get 2").out, read_file(night(1)));
  EXPECT_EQ(listed()[1],
            Json::parse(R"({"id": 1, "date": "2026-01-06T02:00:00Z", "git_commit": "c5",
                                         "cpu": "Some CPU", "gpu": null, "results": 2, "failed": 0})"));
  EXPECT_THAT(run("history list").out, HasSubstr("2026-01-02T02:00:00Z"));
  expect_refusal("history get 3", "has no run 3");
  expect_refusal("history get --output " + db_, "would be both the history");
}

TEST_F(History, AddingARunAgainChangesNothingHoweverItWasSaved) {
  ASSERT_EQ(run("history add " + night(0)).status, 0);
  const std::string before = read_file(db_);
  Json same = read_json(night(0));  // Which sorts the keys.
  same["results"][0]["time_us"]["samples"][0] = 100;
  const Command again =
      run("history add " + night(0) + " " + dir_.write("copy.json", "\xEF\xBB\xBF" + same.dump()));
  EXPECT_THAT(again.out, HasSubstr("copy.json is already stored as run 1"));
  EXPECT_TRUE(read_file(db_) == before);

  same["results"][0]["time_us"]["samples"][0] = 100.5;
  EXPECT_THAT(run("history add " + dir_.write("other.json", same.dump())).out,
              HasSubstr("is added as run 2"));
}

TEST_F(History, OneBadResultFileStoresNothing) {
  const std::string good = night(1);
  const auto with = [&](const char* place, const Json& value) {
    Json json = read_json(good);
    json[Json::json_pointer(place)] = value;
    return json.dump();
  };
  const auto sweep = [](int shards, const Json& pending) {
    return Json{{"id", "s"}, {"shard", 1}, {"shards", shards}, {"pending", pending}};
  };
  const std::vector<std::pair<std::string, std::string>> bad = {
      {read_file(good).substr(0, 900), "was cut short"},
      {with("/schema_version", 2), "schema version 2"},
      {with("/results/1/time_us/samples/0", "fast"), "results[1].time_us.samples[0]"},
      {with("/context/date", "now"), "context.date is 'now'"},
      {with("/sweep", sweep(1, {"x"})), "is unfinished"},
      {with("/sweep", sweep(2, Json::array())), "is shard 1 of 2"},
      {with("/results", Json::array()), "has no results"},
      {with("/deep", Json::parse(std::string(99, '[') + std::string(99, ']'))), "nested"},
      {Command("replay --dry-run --json -").out, "--dry-run"}};
  for (const bool exists : {false, true}) {
    if (exists) run("history add " + night(0));
    for (const auto& [text, cause] : bad) {
      expect_refusal("history add " + good + " " + dir_.write("bad.json", text), cause);
    }
    EXPECT_EQ(std::filesystem::exists(db_), exists);
  }
}

TEST_F(History, LeavesAloneWhatIsNotItsOwn) {
  const auto expect_all_refuse = [&](const std::string& cause) {
    for (const std::string& line : {"history add " + night(1), std::string("history get"),
                                    std::string("dashboard --output -")}) {
      expect_refusal(line, cause);
    }
    std::filesystem::remove(db_);
  };
  expect_refusal("history list", "No such file");
  EXPECT_FALSE(std::filesystem::exists(db_));
  for (const std::string& text : {std::string("x"), read_file(night(0))}) {
    dir_.write("history.db", text);
    expect_all_refuse("is not an SQLite database");
  }
  open().execute("CREATE TABLE runs (theirs); PRAGMA user_version = 1");
  expect_all_refuse("another program's");
  run("history add " + night(0));
  open().execute("PRAGMA user_version = 2");
  expect_all_refuse("has schema version 2");
  run("history add " + night(0));
  std::filesystem::resize_file(db_, 10'000);
  expect_all_refuse("is damaged");

  run("history add " + night(0));
  open().execute("UPDATE runs SET report = substr(report, 1, 99)");
  expect_refusal("history get", "run 1 does not unpack");
}

TEST_F(History, WritersAtOnceStoreEachRunOnce) {
  const std::string shared = night(9, 20);
  std::vector<std::string> files(6);
  for (int i = 0; i < 6; ++i) files[i] = night(i, 20) + " " + shared;
  std::array<int, 2> gate{};
  ASSERT_EQ(pipe(gate.data()), 0);
  std::vector<pid_t> writers(files.size());
  std::ranges::transform(files, writers.begin(), [&](const std::string& own) {
    return add_in_child(own, [&] {
      close(gate[1]);
      if (char none = 0; read(gate[0], &none, 1) != 0) _exit(99);
    });
  });
  for (const int end : gate) close(end);
  for (const pid_t writer : writers) EXPECT_EQ(status_of(writer), 0);
  EXPECT_EQ(listed().size(), 7);
  EXPECT_EQ(open().integer("SELECT count(*) FROM results"), 7 * 20);
}

TEST_F(History, AKillInTheMiddleOfAWriteLosesNothing) {
  ASSERT_EQ(run("history add " + night(0, 100)).status, 0);
  const std::string before = read_file(db_);
  const std::string next = night(1, 300);
  for (const std::size_t pages : {0, 3}) {
    ASSERT_EQ(add_with_size_limit(next, before.size() + 4096 * pages, kill_self), 128 + SIGKILL);
    ASSERT_TRUE(read_file(db_) != before) << "the kill came too early to test anything";
    EXPECT_EQ(listed().size(), 1);
    EXPECT_TRUE(read_file(db_) == before);
  }
  EXPECT_EQ(add_with_size_limit(next, before.size(), SIG_IGN), 1) << "as on a full disk";
  EXPECT_EQ(run("history get").out, read_file(night(0, 100)));
  EXPECT_THAT(run("history add " + next).out, HasSubstr("is added as run 2"));
}

TEST_F(History, AKilledFirstWriterLeavesAnEmptyHistory) {
  ASSERT_EQ(add_with_size_limit(night(0), 8192, kill_self), 128 + SIGKILL);
  EXPECT_EQ(listed().size(), 0);
  expect_refusal("history get", "has no runs");
  EXPECT_THAT(run("history add " + night(0)).out, HasSubstr("is added as run 1"));
}

// Never regenerate this file: it stands for the histories that users have.
TEST_F(History, OpensAHistoryOfSchemaVersion1) {
  open().execute(read_file(data_dir() + "/history-v1.sql").c_str());
  const std::string stored = dir_.write("stored.json", run("history get").out);
  EXPECT_EQ(read_json(stored)["results"][0]["name"], "cache/policy:lru/cache_load_factor:0.2");
  EXPECT_THAT(run("history add " + stored).out, HasSubstr("is already stored as run 1"));
  EXPECT_THAT(run("history add " + night(0)).out, HasSubstr("is added as run 2"));
  EXPECT_THAT(run("dashboard --output -").out, HasSubstr("cache/policy:lru/cache_load_factor:0.2"));
}

}  // namespace
}  // namespace embcache::testing
