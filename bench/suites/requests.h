// From the workload flags to batches, for the suites that have a cache.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "bench/results/result.h"
#include "bench/suites/keep_last.h"
#include "bench/sweep/parameter.h"
#include "bench/workload/batch_source.h"
#include "bench/workload/generator.h"
#include "bench/workload/request_log.h"

namespace embcache::bench {

inline constexpr Names<IdMap, 3> kIdMaps = {
    {{{"dense", IdMap::kDense}, {"raw", IdMap::kRaw}, {"mod", IdMap::kMod}}}};

// Those that change the requests come first, so that a sweep builds each workload once.
Parameters request_parameters(const char* warmup_help);

struct Workload {
  std::vector<HostBatch> batches;
  std::int64_t warmup_batches = 0;
  WorkloadSummary summary;

  std::span<const HostBatch> measured() const { return std::span(batches).subspan(warmup_batches); }
};

// Builds a workload's summary as its batches go by, the warm-up first.
class Summariser {
 public:
  Summariser(const WorkloadShape& shape, std::int64_t warmup_batches)
      : hash_(shape.table_rows, warmup_batches), warmup_left_(warmup_batches) {}

  void add(const HostBatch& batch);
  WorkloadSummary summary() const;

 private:
  WorkloadHash hash_;
  std::int64_t warmup_left_;
  WorkloadSummary counts_;
};

class Requests {
 public:
  enum class GeneratedWarmup { kNone, kAsLongAsMeasured };

  // Whether the batches will come from `source` or from `workload`.
  enum class Reading { kStreamed, kHeld };

  // A `given` log stands in for tensor files that have been read, and must outlive this object.
  Requests(const Arguments& arguments, GeneratedWarmup generated_warmup, Warn warn,
           const RequestLog* given = nullptr);

  // Drops the parameters that do not apply, fills in the defaults that depend on others, and reads
  // any files. The rest take a config that has been through here.
  WorkloadShape settle(Config& config, Reading reading = Reading::kStreamed);

  // All batches in memory, for a timed run.
  const Workload& workload(const Config& config);
  void release_workload() { workload_.drop(); }

  // The same batches, to be read one at a time. This object must outlive them.
  BatchSource source(const Config& config);

 private:
  // Tells one workload from another.
  struct Key {
    std::optional<GeneratorOptions> generator;
    const RequestLog* log = nullptr;
    std::int64_t batch_size = 0;  // Or RequestLog::kAsSaved.
    std::int64_t warmup_batches = 0;
    std::int64_t batches = 0;

    bool operator==(const Key&) const = default;
  };

  // The flags that can be swept and that change how files are read.
  struct LogKey {
    IdMap id_map;
    std::optional<bool> header;
    std::int64_t saved_tables;

    auto operator<=>(const LogKey&) const = default;  // NOLINT(modernize-use-nullptr): the 0 of <=>
  };

  bool is_logged(const Config& config) const { return given_ != nullptr || config.has("requests"); }
  void check_generator_flags();
  WorkloadShape settle_generated(Config& config, Reading reading);
  WorkloadShape settle_files(Config& config);
  std::int64_t batch_size_for(const Config& config, const RequestLog& log) const;
  const RequestLog& log_for(const Config& config);
  Key key_of(const Config& config);
  const WorkloadShape& shape_for(const Config& config);

  Arguments arguments_;
  GeneratedWarmup generated_warmup_;
  Warn warn_;
  const RequestLog* given_;
  std::optional<std::size_t> listed_tables_;  // Set where a list stands in for --num-tables.
  std::vector<std::string> files_;            // In the order in which they are read.
  bool has_tensors_;
  KeepLast<Key, WorkloadShape> shape_;
  std::map<LogKey, RequestLog> logs_;
  KeepLast<Key, Workload> workload_;
};

// To hold all of the batches.
std::size_t host_bytes_of(const WorkloadShape& shape);

}  // namespace embcache::bench
