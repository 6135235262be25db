// The work of one batch in `bench cache`, on the schedule that docs/training.md gives.
#pragma once

#include <embcache/optimizer.h>
#include <embcache/side_stream.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/suites/step_choice.h"
#include "bench/workload/dense_inputs.h"
#include "profiling/record/scope.h"

namespace embcache::bench {

class Step {
 public:
  enum Stage { kPrefetch, kLookup, kDense, kBackward, kRefresh };
  static const char* name_of(Stage stage);

  // The batch that is being computed, and then those that the prefetch is ahead by. It is shorter
  // than the depth allows near the end of a pass.
  struct Entry {
    Batch batch;
    std::span<std::int32_t> slots;
    std::optional<Batch> announced;  // With this one's prefetch.
  };
  using Window = std::span<const Entry>;

  Step(const Tables& tables, const StepOptions& options);

  // In the order in which they run.
  const std::vector<Stage>& stages() const { return stages_; }
  const DenseInputs& inputs() const { return inputs_; }
  std::span<std::byte> output() const { return output_.as<std::byte>(); }
  Cache* cache() { return cache_ ? &*cache_ : nullptr; }
  const Cache* cache() const { return cache_ ? &*cache_ : nullptr; }

  Batch batch_of(IndexSpan indices, IndexSpan offsets) const;

  // Empties the cache and the optimizer's state, and announces the first of `entries`, as far as
  // the lookahead reaches. The weights stay as they are.
  void reset(std::span<const Entry> entries, Stream stream);

  // Before a pass's first step: the prefetches that have no earlier step to run beside.
  void fill_pipeline(Window window, Stream stream);

  void run(Stage stage, Window window, Stream stream);

  // All the stages, with a pipelined prefetch beside the lookup and the dense work.
  void run_all(Window window, Stream stream, profiling::Recorder* recorder);

 private:
  void prefetch(const Entry& entry, Stream stream);

  Tables tables_;
  StepOptions options_;
  std::vector<Stage> stages_;
  DenseInputs inputs_;
  Buffer index_weights_;
  Buffer gradient_;
  Buffer output_;
  Buffer dense_counts_;
  std::optional<Cache> cache_;
  std::optional<Optimizer> optimizer_;
  std::optional<SideStream> side_;
};

}  // namespace embcache::bench
