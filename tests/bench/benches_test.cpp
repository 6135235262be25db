// The benchmarks end to end, on each back end. Nothing here looks at how long anything took.
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "tests/support/on_backend.h"
#include "tests/support/paths.h"

namespace embcache::testing {
namespace {

class Benches : public OnBackend {
 protected:
  // Each call of each operation has the same kernels, and the trace has those and no others.
  static void expect_kernels_of_each_call(const Json& trace) {
    std::map<std::string, int> expected;
    for (const auto& [operation, count] : count_events(trace, "cpu_op")) {
      std::set<std::multiset<std::string>> sequences;
      for (const std::vector<Json>& kernels : kernels_under(trace, operation)) {
        std::multiset<std::string> names;
        for (const Json& kernel : kernels)
          ++expected[*names.insert(kernel["name"].get<std::string>())];
        sequences.insert(names);
      }
      ASSERT_EQ(sequences.size(), 1) << operation;
      EXPECT_EQ(sequences.begin()->empty(), backend() == "cpu") << operation;
    }
    EXPECT_EQ(count_events(trace, "kernel"), expected);
    EXPECT_EQ(trace["embcache_missing_kernels"], 0);
    EXPECT_EQ(trace["embcache_lost_records"], 0);
  }
};
INSTANTIATE_TEST_SUITE_P(, Benches, ::testing::ValuesIn(backends()),
                         ::testing::PrintToStringParamName());

TEST_P(Benches, CacheCountsOnePassAsReplayDoes) {
  const std::string flags =
      " --columns t0,t1 --id-map raw --batch-size 4 --embedding-dim 12 --mixed "
      "--weights-precision fp16 --policy direct,lru,lfu --cache-sets 7 --warmup-batches 2";
  const std::vector<std::string> file = {"--requests", data_dir() + "/uniform_with_pruned.tsv"};
  const Json replayed = Command("replay --json -" + flags, file).results();
  const Json results = run("bench cache --repetitions 3 --index-type int32" + flags, file);
  ASSERT_EQ(results.size(), 5);
  for (int i = 0; i < 3; ++i) {
    for (const char* part : {"uvm_cache_stats", "traffic", "tables", "workload"}) {
      EXPECT_EQ(results[i].at(part), replayed[i].at(part));
    }
    const Json& stages = results[i]["stage_time_us"];
    ASSERT_EQ(results[i]["time_us"]["samples"].size(), 3);
    for (int r = 0; r < 3; ++r) {
      const double together = results[i]["time_us"]["samples"][r];
      EXPECT_NEAR(stages["prefetch"]["samples"][r].get<double>() +
                      stages["lookup"]["samples"][r].get<double>(),
                  together, 1e-6 * together);
    }
  }
  EXPECT_EQ(results[3]["name"], "cache/policy:none/baseline:host");
  EXPECT_EQ(results[4]["config"]["policy"], "none");
  EXPECT_FALSE(results[4].contains("uvm_cache_stats") || results[4].contains("trace"));
}

TEST_P(Benches, BandwidthIsFbgemmsFormulaAndCountingCanBeOff) {
  const Json results =
      run("bench cache --num-tables 2 --batch-size 4 --bag-size 3 --embedding-dim 8 "
          "--num-embeddings 99 --iters 2 --repetitions 1 --counters on,off --baseline none");
  const Json& lookup = results[0]["bandwidth"]["lookup"];
  EXPECT_EQ(lookup["bytes_per_batch"], 1024);
  EXPECT_DOUBLE_EQ(lookup["gb_per_s"].get<double>(),
                   1.024 / results[0]["stage_time_us"]["lookup"]["median"].get<double>());
  EXPECT_GT(lookup["ceiling_gb_per_s"], 0);
  EXPECT_TRUE(results[0].contains("traffic"));
  EXPECT_FALSE(results[1].contains("traffic"));
}

TEST_P(Benches, MoreBatchesThanTheTimerHolds) {
  const Json results =
      run("bench cache --num-tables 1 --batch-size 1 --bag-size 1 --num-embeddings 9 "
          "--iters 400 --warmup-batches 0 --repetitions 1 --policy direct --baseline none");
  EXPECT_EQ(results[0]["uvm_cache_stats"]["num_calls"], 400);
}

TEST_P(Benches, EachConfigurationGetsATraceOfItsMeasuredBatchesAlone) {
  const Json results =
      run("bench cache --num-tables 2 --batch-size 4 --num-embeddings 500 --repetitions 1 "
          "--warmup-batches 5 --iters 3 --policy direct,lru --cache-sets 1:3 "
          "--baseline none --kineto --trace-dir",
          {scratch_.path()});
  ASSERT_EQ(scratch_.names().size(), 6);
  EXPECT_EQ(results[4]["trace"], scratch_ / "cache_policy-lru_cache_sets-2.json");
  for (const Json& result : results) {
    const Json trace = read_json(result["trace"]);
    EXPECT_EQ(trace["traceName"], result["name"]);
    EXPECT_EQ(trace["embcache_config"], result["config"]);
    EXPECT_EQ(count_events(trace, "cpu_op"),
              (std::map<std::string, int>{{"lookup", 3}, {"prefetch", 3}}));
    EXPECT_EQ(count_events(trace, "user_annotation").size(), 3);
    expect_kernels_of_each_call(trace);
  }
}

TEST_P(Benches, ThePrefetchAlgorithmIsSweptWhereThereAreTwo) {
  const std::string flags =
      " --num-tables 2 --batch-size 4 --num-embeddings 500 --repetitions 1 --warmup-batches 1 "
      "--iters 2 --policy direct,lru --prefetch-algorithm sort_free,sorted";
  for (const char* command : {"bench cache --baseline none", "bench stages --stage fill"}) {
    const Json results = run(command + flags);
    ASSERT_EQ(results.size(), 3);
    EXPECT_FALSE(results[0]["config"].contains("prefetch_algorithm"));
    EXPECT_EQ(results[1]["config"]["prefetch_algorithm"], "sort_free");
    EXPECT_TRUE(results[2]["name"].get<std::string>().ends_with("/prefetch_algorithm:sorted"));
    EXPECT_EQ(results[1]["traffic"], results[2]["traffic"]);
    EXPECT_EQ(results[1]["memory"] != results[2]["memory"], device().backend == Backend::kCuda);
  }
}

TEST_P(Benches, TheCopysBlocksAreSweptAndChangeNoCounter) {
  const std::string line =
      "bench cache --num-tables 2 --batch-size 4 --num-embeddings 500 --repetitions 1 "
      "--warmup-batches 1 --iters 2 --baseline host";
  const Json results = run(line + " --copy-blocks 1,7");
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(results[0]["config"]["copy_blocks"], 1);
  EXPECT_FALSE(results[1]["config"].contains("copy_blocks"));
  EXPECT_TRUE(results[2]["name"].get<std::string>().ends_with("/copy_blocks:7"));
  EXPECT_EQ(results[0]["traffic"], results[2]["traffic"]);
  EXPECT_FALSE(run(line)[0]["config"].contains("copy_blocks"));
}

TEST_P(Benches, SparseOpsTakesFbgemmsFlags) {
  const Json results =
      run("bench sparse_ops --num-groups 3 --num-rows 20 --num-cols 33 --num-indices 50 "
          "--num-unique-indices 7 --sort-indices False --input-precision fp32,fp16,bf16 "
          "--num-warmups 5 --iters 3 --repetitions 2 --manual-seed --export-trace --trace-url",
          {scratch_ / "{phase}_{name}.json"});
  ASSERT_EQ(results.size(), 6);
  EXPECT_EQ(results[0]["bandwidth"]["select"]["bytes_per_batch"], 3 * (50 + 50) * 33 * 4);
  EXPECT_EQ(results[3]["bandwidth"]["select"]["bytes_per_batch"], 3 * (50 + 20) * 33 * 2);
  EXPECT_EQ(results[1]["trace"],
            scratch_ / "bwd_sparse_ops_phase-backward_input_precision-fp32.json");
  for (const Json& result : results) {
    const std::string phase = result["config"]["phase"];
    const Json trace = read_json(result["trace"]);
    EXPECT_EQ(count_events(trace, "cpu_op"), (std::map<std::string, int>{{phase, 3}}));
    expect_kernels_of_each_call(trace);
  }
}

}  // namespace
}  // namespace embcache::testing
