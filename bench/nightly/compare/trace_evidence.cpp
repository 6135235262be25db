#include "bench/nightly/compare/trace_evidence.h"

#include <algorithm>
#include <stdexcept>

#include "profiling/analysis/changes.h"

namespace embcache::bench::compare {
namespace {

using profiling::analysis::Analysis;
using profiling::analysis::Change;

// Per batch, since the two may have traced different numbers of them.
double per_batch_us(const Analysis& trace, std::int64_t total_ns) {
  const auto is_batch = [](const auto& range) { return range.name.starts_with("batch "); };
  const auto batches = std::ranges::count_if(trace.host.annotations, is_batch);
  return static_cast<double>(total_ns) / 1000 /
         static_cast<double>(std::max<std::int64_t>(batches, 1));
}

}  // namespace

void read_traces(TraceEvidence& evidence) {
  if (evidence.old_trace.empty() || evidence.new_trace.empty()) return;
  try {
    const Analysis before = profiling::analysis::analyze_file(evidence.old_trace);
    const Analysis after = profiling::analysis::analyze_file(evidence.new_trace);
    evidence.is_gpu_kernel = before.device.has_work() && after.device.has_work();
    const auto times_in = [&](const Analysis& trace) {
      return evidence.is_gpu_kernel ? trace.device.kernels : trace.host.operations;
    };
    double most_us = 0;
    for (const Change& change : changes_between(times_in(before), times_in(after))) {
      const TimeChange time = {change.name, per_batch_us(before, change.a.total_ns),
                               per_batch_us(after, change.b.total_ns)};
      if (time.after_us - time.before_us <= most_us) continue;
      most_us = time.after_us - time.before_us;
      evidence.grew_most = time;
    }
  } catch (const std::invalid_argument& error) {
    evidence.problem = error.what();
  }
}

}  // namespace embcache::bench::compare
