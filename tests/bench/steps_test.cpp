// Formats, training, pipelining, graphs and stages, end to end on each back end. Every run is also
// held to the benchmark's own reference.
#include <gmock/gmock.h>

#include <set>

#include "tests/support/on_backend.h"
#include "tests/support/paths.h"

namespace embcache::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

const std::string kFewBatches =
    " --num-tables 2 --num-embeddings 150 --batch-size 4 --bag-size 6 --embedding-dim 16 "
    "--iters 5 --warmup-batches 2 --repetitions 1 ";

class Steps : public OnBackend {};
INSTANTIATE_TEST_SUITE_P(, Steps, ::testing::ValuesIn(backends()),
                         ::testing::PrintToStringParamName());

TEST_P(Steps, EveryRowTypeCountsItsOwnBytes) {
  const Json results =
      run("bench cache --weights-precision bf16,fp8,int8,int4,int2 --output-dtype fp16 "
          "--pooling mean --weighted --policy direct --baseline none" +
          kFewBatches);
  const std::vector<std::pair<double, int>> element_and_row_bytes = {
      {2, 32}, {1, 16}, {1, 32}, {0.5, 16}, {0.25, 16}};
  ASSERT_EQ(results.size(), element_and_row_bytes.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [element, row] = element_and_row_bytes[i];
    EXPECT_EQ(results[i]["bandwidth"]["lookup"]["bytes_per_batch"], 4 * 32 * (2 + 6 * element));
    EXPECT_EQ(results[i]["traffic"]["host_bytes_read"],
              results[i]["traffic"]["host_rows_read"].get<int>() * row);
    EXPECT_EQ(results[i]["config"].contains("fp8_exponent_bits"), i == 1);
  }
}

TEST_P(Steps, TheStagingPoliciesCountAsInReplayHoweverTheyAreRun) {
  const std::string cache =
      " --policy adaptive,lookahead --lookahead 2 --cache-sets 1" + kFewBatches;
  const auto expect_as_in_replay = [&](const std::string& line, const std::string& flags) {
    const Json results = run(line + cache + flags);
    const Json replayed =
        Command("replay --json -" + cache.substr(0, cache.find("--repetitions")) + flags).results();
    ASSERT_EQ(results.size() % 2, 0);
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_EQ(results[i]["uvm_cache_stats"], replayed[i % 2]["uvm_cache_stats"])
          << results[i]["name"];
      EXPECT_GT(results[i]["traffic"]["rows_staged"], 0);
    }
  };
  const std::string training = "bench cache --baseline none --optimizer rowwise_adagrad";
  expect_as_in_replay(training + (backend() == "cuda" ? " --graph false,true" : ""), "");
  expect_as_in_replay(training + (backend() == "cuda" ? " --graph true" : ""),
                      "--pipeline-depth 2");
  expect_as_in_replay("bench stages --stage probe,fill", "");
}

TEST_P(Steps, TheCachesPrecisionSetsItsSize) {
  const Json results =
      run("bench cache --weights-precision fp32,int4 --cache-precision fp32,bf16 --mixed "
          "--bag-size-sigma 3 --policy direct --cache-sets 10 --baseline none" +
          kFewBatches);
  ASSERT_EQ(results.size(), 4);
  EXPECT_EQ(results[2]["memory"]["cache"]["row_bytes"],
            2 * results[3]["memory"]["cache"]["row_bytes"].get<int>());
}

TEST_P(Steps, PlacementsMixInOneRun) {
  // Nothing here may allocate managed memory on a real GPU.
  const std::string other = GetParam().name == "gpu" ? "host" : "managed";
  const Json results =
      run("bench cache --num-embeddings 100 --batch-size 2 --embedding-dim 8 --iters 2 "
          "--repetitions 1 --optimizer sgd --policy direct --table-placements",
          {"2xhost+cache,device,Device+Cache,host," + other + "+cache," + other});
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["config"]["cache_sets"], 80);
  std::vector<int> lookups;
  for (const Json& table : results[0]["tables"])
    lookups.push_back(table["hits"].get<int>() + table["misses"].get<int>());
  EXPECT_THAT(lookups, ElementsAre(80, 80, 0, 80, 0, 80, 0));
  EXPECT_EQ(results[1]["name"], "cache/policy:none/baseline:placed");
}

TEST_P(Steps, TrainingWritesBackAndLeavesLaterConfigurationsFreshWeights) {
  const Json results =
      run("bench cache --weights-precision fp16 --optimizer rowwise_adagrad,none,sgd "
          "--stochastic-rounding --weighted --cache-precision fp16,fp32 --policy direct "
          "--baseline host" +
          kFewBatches);
  ASSERT_EQ(results.size(), 9);
  for (const Json& result : results) {
    const bool trains = result["config"]["optimizer"] != "none";
    EXPECT_EQ(result["stage_time_us"].contains("backward"), trains);
    EXPECT_EQ(result["config"].contains("stochastic_rounding"), trains);
    if (!result.contains("traffic")) continue;
    // Every row that comes in is updated in the same step.
    EXPECT_GT(result["traffic"]["rows_evicted"], 0);
    EXPECT_EQ(result["traffic"]["rows_written_back"],
              trains ? result["traffic"]["rows_evicted"] : Json(0));
  }
}

TEST_P(Steps, APipelineCountsAsReplayDoesAndReportsWhatItHid) {
  const std::string flags =
      " --num-tables 2 --num-embeddings 150 --batch-size 4 --bag-size 6 --iters 5 --warmup-batches "
      "2 "
      "--embedding-dim 4 --policy direct,lru,lfu --cache-sets 1 --pipeline-depth 0,1,7";
  const Json replayed = Command("replay --json -" + flags).results();
  const Json results = run("bench cache --repetitions 1 --baseline none" + flags);
  ASSERT_EQ(results.size(), 9);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Json& result = results[i];
    EXPECT_EQ(result["traffic"], replayed[i]["traffic"]);
    EXPECT_EQ(result["uvm_cache_stats"]["num_calls"], 5);
    EXPECT_EQ(result["traffic"]["inserts_blocked"] > 0, i >= 3) << result["name"];
    ASSERT_EQ(result.contains("prefetch_hidden"), i >= 3);
    if (i < 3) continue;
    const auto median = [](const Json& timing) { return timing["median"].get<double>(); };
    const double prefetch = median(result["stage_time_us"]["prefetch"]);
    const double serial = median(result["serial_time_us"]);
    EXPECT_NEAR(result["prefetch_hidden"], (serial - median(result["time_us"])) / prefetch, 1e-9);
  }
}

TEST_P(Steps, APipelinedTraceHasThePrefetchOnARowOfItsOwn) {
  const Json results =
      run("bench cache --optimizer sgd --pipeline-depth 2 --dense-mflop 0.1 --cache-sets 1 "
          "--baseline none" +
              kFewBatches + "--trace-dir",
          {scratch_.path()});
  EXPECT_THAT(
      results[0]["stage_time_us"].get<Json::object_t>(),
      ElementsAre(Key("backward"), Key("dense"), Key("lookup"), Key("prefetch"), Key("refresh")));
  const Json trace = read_json(results[0]["trace"]);
  EXPECT_EQ(count_events(trace, "cpu_op").at("lookup"), 5);
  const auto rows_of = [&](const std::string& operation) {
    std::set<Json> rows;
    for (const std::vector<Json>& kernels : kernels_under(trace, operation)) {
      for (const Json& kernel : kernels) rows.insert(kernel["tid"]);
    }
    for (const Json& event : trace["traceEvents"]) {
      if (backend() == "cpu" && event.value("cat", "") == "cpu_op" && event["name"] == operation)
        rows.insert(event["tid"]);
    }
    return rows;
  };
  // The prefetches that fill the pipeline are on the lookups' row.
  EXPECT_EQ(rows_of("lookup").size(), 1);
  EXPECT_EQ(rows_of("prefetch").size(), 2);
}

// The log's batches differ in their indices, and the last one has fewer samples.
TEST_P(Steps, AGraphReplaysBatchesOfAnySizeWithTheSameCounters) {
  const std::string line =
      "bench cache --columns t0,t1 --id-map raw --batch-size 4 --embedding-dim 4 --warmup-batches "
      "1 "
      "--repetitions 1 --weighted --pooling mean --optimizer none,rowwise_adagrad --pipeline-depth "
      "0,2 "
      "--cache-sets 1 --baseline device --requests " +
      data_dir() + "/uniform_with_pruned.tsv --graph ";
  if (backend() == "cpu") {
    const Command refused(line + "--backend cpu");
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.log, ::testing::HasSubstr("needs a GPU"));
    return;
  }
  const Json eager = run(line + "false");
  const Json replayed = run(line + "true --index-type int32");
  ASSERT_EQ(replayed.size(), 6);
  for (std::size_t i = 0; i < replayed.size(); ++i) {
    EXPECT_TRUE(replayed[i].contains("serial_time_us"));
    for (const char* part : {"uvm_cache_stats", "traffic", "tables"}) {
      EXPECT_EQ(replayed[i].value(part, Json()), eager[i].value(part, Json()));
    }
  }
}

TEST_P(Steps, AMissRateIsForcedUnderEveryPolicyAndDepth) {
  for (const Json& result :
       run("bench cache --miss-rate 0,0.25,1 --policy direct,lru,lfu --pipeline-depth 0,1 "
           "--baseline none" +
           kFewBatches)) {
    EXPECT_EQ(result["traffic"]["lookups"], 240);
    EXPECT_EQ(result["traffic"]["misses"], 240 * result["config"]["miss_rate"].get<double>());
  }
}

TEST_P(Steps, StagesAreTimedAloneAndCountAsAWholePrefetch) {
  const std::string flags =
      " --policy direct,lfu --table-placements host+cache,device" + kFewBatches;
  const Json whole = run("bench cache --baseline none" + flags);
  const Json results = run("bench stages" + flags);
  ASSERT_EQ(results.size(), 6);
  EXPECT_EQ(results[0]["name"], "stages/stage:map_keys/policy:direct/cache_load_factor:0.2");
  EXPECT_EQ(results[0]["bandwidth"]["map_keys"]["bytes_per_batch"], 48 * 16);
  EXPECT_FALSE(results[0].contains("traffic"));
  for (std::size_t i = 2; i < results.size(); ++i) {
    EXPECT_EQ(results[i]["traffic"], whole[i % 2]["traffic"]);
    EXPECT_EQ(results[i]["memory"]["cache"]["row_bytes"] > 0, i >= 4);
  }
}

}  // namespace
}  // namespace embcache::testing
