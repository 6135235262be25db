#include "bench/flags/config.h"
#include "bench/flags/option.h"
#include "tests/support/refuses.h"

namespace embcache::bench {
namespace {

using testing::refuses;
using Values = std::vector<Value>;

Values parse(Kind kind, const std::string& text) {
  return values_of({.name = "a_b", .kind = kind, .choices = {"lru", "lfu"}}, {{"a_b", {text}}});
}

Values integers(std::initializer_list<std::int64_t> numbers) {
  return {numbers.begin(), numbers.end()};
}

TEST(Sweep, ListsAndRanges) {
  EXPECT_EQ(parse(Kind::kInteger, "1:8:3"), integers({1, 4, 7}));
  EXPECT_EQ(parse(Kind::kInteger, "512:4096:x2"), integers({512, 1024, 2048, 4096}));
  EXPECT_EQ(parse(Kind::kInteger, "9,1:3,2,1e6"), integers({9, 1, 2, 3, 1'000'000}));
  EXPECT_EQ(parse(Kind::kInteger, "4611686018427387903"), integers({4611686018427387903}));
  EXPECT_EQ(parse(Kind::kReal, "0.1:0.3:0.1"), (Values{0.1, 0.2, 0.3}));
  EXPECT_EQ(parse(Kind::kBytes, "64MiB,2kb,1.5K,7"), integers({64 << 20, 2000, 1536, 7}));
  EXPECT_EQ(parse(Kind::kBytes, "1KiB:4KiB:x2"), integers({1024, 2048, 4096}));
  EXPECT_EQ(parse(Kind::kChoice, "LFU, lru"), (Values{"lfu", "lru"}));
  EXPECT_EQ(parse(Kind::kSwitch, "False,on"), (Values{false, true}));
  EXPECT_EQ(parse(Kind::kText, "1:2,3"), (Values{"1:2,3"}));
}

TEST(Sweep, ABadValueNamesItsFlag) {
  for (const char* text : {"x", "1.5", "1,", "-1", "8:1", "1:8:0", "1:8:x1", "0:8:x2", "1:2:1:1",
                           "1e30", "1:100000000", "3 4", "nan"}) {
    EXPECT_THAT([&] { parse(Kind::kInteger, text); }, refuses("--a-b")) << text;
  }
  EXPECT_THAT([] { parse(Kind::kReal, "inf"); }, refuses("not a number"));
  EXPECT_THAT([] { parse(Kind::kBytes, "3 parsecs"); }, refuses("64MiB"));
  EXPECT_THAT([] { parse(Kind::kChoice, "lur"); }, refuses("'lur' is not one of lru, lfu"));
}

struct TrialSpec : CaseSpec {
  int a = 1;
  double b = 7;
  int c = 5;
  std::optional<int> unset;
};

TEST(Sweep, IsTheProductAndNamesWhatVaries) {
  const Options<TrialSpec> options = {
      option("a", &TrialSpec::a, ""), option("b", &TrialSpec::b, ""),
      option("c", &TrialSpec::c, ""), option("unset", &TrialSpec::unset, "")};
  std::vector<std::string> names;
  for (const TrialSpec& spec : sweep(options, {{"a", {"1,2"}}, {"b", {"0.5,0.25"}}})) {
    Config config;
    write_config(options, spec, config);
    names.push_back(case_name("", spec, config));
    EXPECT_EQ(spec.c, 5);
    EXPECT_EQ(config.integer("c"), 5);
    EXPECT_FALSE(config.has("unset"));
  }
  EXPECT_THAT(names,
              ::testing::ElementsAre("/a:1/b:0.5", "/a:1/b:0.25", "/a:2/b:0.5", "/a:2/b:0.25"));
  EXPECT_THAT(
      [&] {
        sweep(options, {{"a", {"1:1000"}}, {"c", {"1:1000"}}});
      },
      refuses("configurations"));
}

}  // namespace
}  // namespace embcache::bench
