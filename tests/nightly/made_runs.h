// Result files with chosen times and counters.
#pragma once

#include <string>
#include <vector>

#include "tests/support/command.h"

namespace embcache::testing {

// Ten samples within `spread` of the median, on either side.
inline Json made_timing(double median, double spread = 0.01) {
  Json samples;
  for (const double offset : {-9, 7, -5, 3, -1, 1, -3, 5, -7, 9}) {
    samples.push_back(median * (1 + spread * offset / 9));
  }
  return {{"median", median}, {"samples", samples}};
}

inline Json made_result(const std::string& name, double prefetch_us = 40, double lookup_us = 60,
                        double spread = 0.01) {
  Json result = Json::parse(R"({
    "backend": "cuda", "verified": true,
    "config": {"policy": "lru", "embedding_dim": 128, "threads": 2, "repetitions": 10},
    "workload": {"hash": "abc", "batches": 10, "indices": 1000},
    "uvm_cache_stats": {"num_calls": 10, "num_unique_misses": 90},
    "traffic": {"lookups": 1000, "hits": 900, "misses": 100, "rows_written_back": 5},
    "tables": [{"hits": 400, "misses": 60}, {"hits": 500, "misses": 40}]})");
  result["name"] = name;
  result["time_us"] = made_timing(prefetch_us + lookup_us, spread);
  result["stage_time_us"]["prefetch"] = made_timing(prefetch_us, spread);
  result["stage_time_us"]["lookup"] = made_timing(lookup_us, spread);
  return result;
}

inline Json made_run(const std::vector<Json>& results) {
  Json run = Json::parse(R"({"schema_version": 1, "context": {
    "version": "1", "git_commit": "c0ffee", "date": "2030-01-01T00:00:00Z", "cpu": "a CPU",
    "cpu_vectors": "AVX2", "gpu": "a GPU", "gpu_link": "PCIe 5 x16", "gpu_driver": "550"}})");
  run["results"] = results;
  return run;
}

}  // namespace embcache::testing
