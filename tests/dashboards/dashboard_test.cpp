// What the page is given to show. page_test.py checks what a browser makes of it.
#include <gmock/gmock.h>

#include <functional>

#include "bench/results/digest.h"
#include "tests/dashboards/nights.h"
#include "tests/support/command.h"

namespace embcache::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

Json data_of_page(const std::string& file) {
  const std::string page = read_file(file);
  const std::size_t start = page.find('{', page.find("<script id=\"data\""));
  return Json::parse(page.substr(start, page.find("</script>", start) - start));
}

class Dashboard : public ::testing::Test {
 protected:
  // Twelve nights of one configuration, of which `change` alters those from `first` on.
  Json draw(int first, const std::function<void(bench::Report&, int night)>& change) {
    const std::string db = dir_ / fmt::format("{}.db", ++histories_);
    std::vector<std::string> files;
    for (int night = 11; night >= 0; --night) {
      bench::Report report = made_up_night(night, {made_up_result("lru")});
      if (night >= first) change(report, night);
      files.push_back(save_night(dir_, fmt::format("night {}/results.json", night), report));
    }
    EXPECT_EQ(Command("history add --db " + db, files).status, 0);
    EXPECT_EQ(Command("dashboard --db " + db + " --output " + page_).status, 0);
    return data_of_page(page_);
  }

  static std::vector<std::string> changes_of(const Json& data) {
    std::vector<std::string> lines;
    for (const Json& change : data["changes"]) {
      lines.push_back(change["run"].dump() + " " + change["kind"].get<std::string>() +
                      (change["isConfirmed"] ? "" : "?"));
      for (const Json& cause : change["causes"]) lines.back() += " | " + cause.get<std::string>();
    }
    return lines;
  }

  std::vector<std::string> changes_to(int first, const bench::Result& result) {
    return changes_of(draw(first, [&](bench::Report& report, int) { report.results = {result}; }));
  }

  ScratchDir dir_;
  std::string page_ = dir_ / "site/index.html";
  int histories_ = 0;
};

TEST_F(Dashboard, EachChangeHasItsCause) {
  EXPECT_THAT(changes_to(6, made_up_result("lru", 41, 61)), IsEmpty());
  EXPECT_THAT(changes_to(6, made_up_result("lru", 45, 90)),
              ElementsAre("6 slower | The lookup stage got slower: 60.0 → 90.0 µs"));
  EXPECT_THAT(changes_to(11, made_up_result("lru", 10, 60)),
              ElementsAre("11 faster? | The prefetch stage got faster: 40.0 → 10.0 µs"));
  EXPECT_THAT(
      changes_to(11, made_up_result("lru", 40, 60, 101)),
      ElementsAre(
          "11 more_misses | The cache missed more: 10.00% → 10.10% of lookups (100 → 101)"));
  EXPECT_THAT(
      changes_to(6, made_up_result("lru", 80, 60, 200)),
      ElementsAre("6 more_misses | The cache missed more: 10.00% → 20.00% of lookups (100 → 200)"
                  " | The prefetch stage got slower: 40.0 → 80.0 µs"));
  EXPECT_THAT(changes_to(6, made_up_result("lru", 80, 60, 50)),
              ElementsAre(StartsWith("6 slower | The prefetch stage got slower")));
}

TEST_F(Dashboard, ACacheThatTheBuildMadeSmallerIsAChangeAndNoNewSetup) {
  const Json data = draw(0, [](bench::Report& report, int night) {
    report.results = {made_up_result("lru", 40, 60, night < 6 ? 100 : 150)};
    report.results[0].config.set("cache_sets", std::int64_t{night < 6 ? 8 : 7});
  });
  EXPECT_THAT(changes_of(data), ElementsAre(StartsWith("6 more_misses")));
}

TEST_F(Dashboard, CountersAreJudgedAsCompareJudgesThem) {
  bench::Result result = made_up_result("lru");
  result.counters->traffic.rows_written_back = 5;
  EXPECT_THAT(changes_to(6, result),
              ElementsAre("6 counters | The counters changed: rows_written_back 0 -> 5"));
  result = made_up_result("lru", 40, 60, 99);
  result.counters->traffic.host_bytes_read = 512;
  EXPECT_THAT(changes_to(6, result), ElementsAre(StartsWith("6 more_misses")));
}

TEST_F(Dashboard, AFlagThatWasAddedToTheSameBuildBreaksTheLine) {
  const Json data = draw(0, [](bench::Report& report, int night) {
    report.context.git_commit = "same";
    if (night >= 6) report.results[0].config.set("staging_bytes", std::int64_t{512});
  });
  EXPECT_THAT(changes_of(data), ElementsAre(HasSubstr("earlier times: staging_bytes none → 512")));
}

TEST_F(Dashboard, AFailureIsNoSpeedUp) {
  const Json data = draw(4, [](bench::Report& report, int night) {
    if (night >= 8) return;
    report.results = {made_up_result("lru", 1, 1, 0)};
    report.results[0].error = "wrong output";
  });
  EXPECT_THAT(changes_of(data),
              ElementsAre("8 recovered | It had failed: wrong output", "4 failed | wrong output"));
  EXPECT_EQ(data["trends"][0]["lines"][0]["times"], Json(std::vector(8, 100)));
  EXPECT_EQ(data["trends"][0]["failedRuns"], Json({4, 5, 6, 7}));
}

TEST_F(Dashboard, AnotherWorkloadOrSettingBreaksTheLine) {
  bench::Result other = made_up_result("lru", 400, 600, 900);
  other.workload->hash = "w2";
  EXPECT_THAT(changes_to(6, other),
              ElementsAre("6 break | Not compared with earlier times: another workload"));
  EXPECT_EQ(data_of_page(page_)["trends"][0]["lines"].size(), 2);

  other = made_up_result("lru", 10, 10);
  other.config.set("threads", std::int64_t{8});
  EXPECT_THAT(changes_to(6, other), ElementsAre(HasSubstr("earlier times: threads 2 → 8")));

  other = made_up_result("lru");
  other.config.set("a_later_release_adds", true);
  EXPECT_THAT(changes_to(6, other), IsEmpty());

  other.time.reset();
  other.stages.clear();
  EXPECT_THAT(changes_to(6, other), ElementsAre(HasSubstr("no longer timed")));
}

TEST_F(Dashboard, MachinesThatTakeTurnsKeepTheirOwnTimesButShareTheirCounters) {
  const Json data = draw(5, [](bench::Report& report, int night) {
    if (night % 2 == 0) return;
    report.context.gpu = "Some GPU";
    report.results = {made_up_result("lru", 4, 6, 101)};
    report.results[0].backend = "cuda";
  });
  EXPECT_THAT(
      changes_of(data),
      ElementsAre(StartsWith("5 more_misses"),
                  "5 break | Not compared with earlier times: Some CPU (cpu) → Some GPU (cuda), "
                  "beside Some CPU"));
  EXPECT_EQ(data["trends"][1]["lines"][0]["times"], Json(std::vector(4, 10)));
}

TEST_F(Dashboard, AChangeLinksBothTracesUnlessOneIsNoLongerTheRunsOwn) {
  const Json data = draw(0, [&](bench::Report& report, int night) {
    bench::Result& result = report.results[0] = made_up_result("lru", night < 6 ? 40 : 80);
    result.trace = "/moved/since/traces/a#b.json";
    result.tracing = bench::Tracing{.hash = bench::digest_of(std::to_string(night))};
    dir_.write(fmt::format("night {}/traces/a#b.json", night), std::to_string(night));
  });
  EXPECT_EQ(data["changes"][0]["traces"], Json::parse(R"([
    {"url": "./../night%205/traces/a%23b.json"}, {"url": "./../night%206/traces/a%23b.json"}])"));

  dir_.write("night 5/traces/a#b.json", "another run's");
  std::filesystem::remove_all(dir_ / "night 6");
  const ScratchDir moved;
  std::filesystem::rename(dir_.path(), moved / "all");
  ASSERT_EQ(
      Command("dashboard --db " + moved / "all/1.db --output " + moved / "all/index.html").status,
      0);
  const Json later = data_of_page(moved / "all/index.html");
  EXPECT_EQ(later["changes"][0]["traces"], Json::parse(R"([
    {"lost": "night 5/traces/a#b.json was overwritten"}, {"lost": "night 6/traces/a#b.json is gone"}])"));
  EXPECT_EQ(later["trends"][0]["trace"]["url"], "./night%2011/traces/a%23b.json");
}

TEST_F(Dashboard, ASweepDrawsThePageThatItsResultFileGives) {
  const std::string results = dir_ / "r.json";
  ASSERT_EQ(Command("replay --num-tables 1 --batch-size 8 --iters 2 --policy direct,lru",
                    {"--json", results, "--html", page_})
                .status,
            0);
  ASSERT_EQ(Command("dashboard " + results + " -o " + dir_ / "site/b.html").status, 0);
  EXPECT_TRUE(read_file(page_) == read_file(dir_ / "site/b.html"));
  EXPECT_EQ(data_of_page(page_)["trends"].size(), 2);
  EXPECT_THAT(Command("replay --json " + page_ + " --html " + page_).log,
              HasSubstr("would be both the results and the page"));
}

}  // namespace
}  // namespace embcache::testing
