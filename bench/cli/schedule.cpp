
#include "bench/cli/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/output.h"
#include "bench/cli/checkpoint.h"
#include "bench/results/result_file.h"
#include "bench/suites/parameters.h"

namespace embcache::bench {
namespace {

class Schedule {
 public:
  Schedule(std::vector<Job> jobs, const RunOptions& options, Run& run, Report& report,
           std::ostream& log)
      : jobs_(std::move(jobs)),
        options_(options),
        run_(run),
        report_(report),
        log_(log),
        is_measured_(restore(options, jobs_, report)) {}

  void measure() {
    std::vector<std::size_t> left;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      if (!is_measured_[i]) left.push_back(i);
    }
    if (left.size() < jobs_.size()) {
      run_.warn(fmt::format("resuming with {} of {} configurations measured",
                            jobs_.size() - left.size(), jobs_.size()));
    }
    // First, while their buffers have the memory to themselves.
    for (const std::size_t i : left) {
      if (jobs_[i].is_timed) run_.machine.measure_ceilings(threads_of(jobs_[i].result.config));
    }
    for (auto first = left.begin(); first != left.end();) {
      const auto last = first + std::min<std::ptrdiff_t>(options_.interleave, left.end() - first);
      const auto end = std::find_if(
          first, last, [&](std::size_t i) { return jobs_[i].sweep != jobs_[*first].sweep; });
      take_turns({std::exchange(first, end), end});
    }
  }

  void trace() {
    if (run_.machine.gpu() != nullptr && std::ranges::any_of(jobs_, awaits_trace)) {
      for (Job& job : jobs_) {
        if (awaits_trace(job)) run_job(job, Round::kTimeUntraced);
      }
      open_device_tracer();
    }
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      if (!awaits_trace(jobs_[i])) continue;
      announce(i, "tracing ");
      run_job(jobs_[i], Round::kTrace);
      save();
    }
  }

  void hand_over() {
    for (Job& job : jobs_) report_.results.push_back(std::move(job.result));
  }

 private:
  static bool awaits_trace(const Job& job) {
    return !job.trace_path.empty() && job.result.trace.empty() && job.result.error.empty();
  }

  // A drift in the machine's speed then reaches each of the group, and shows in each one's noise.
  void take_turns(std::vector<std::size_t> group) {
    for (const std::size_t i : group) jobs_[i].takes_turns = group.size() > 1;
    for (int turn = 1; !group.empty(); ++turn) {
      if (turn > 1) {
        log_ << fmt::format("[{}-{}/{}] turn {}", group.front() + 1, group.back() + 1, jobs_.size(),
                            turn)
             << std::endl;
      }
      for (const std::size_t i : group) {
        Job& job = jobs_[i];
        if (turn == 1) announce(i, "");
        run_job(job, Round::kMeasure);
        is_measured_[i] = !job.sampler || !job.result.error.empty();
        if (is_measured_[i]) save();
      }
      std::erase_if(group, [&](std::size_t i) { return is_measured_[i]; });
    }
  }

  void announce(std::size_t i, std::string_view action) const {
    log_ << fmt::format("[{}/{}] {}{}", i + 1, jobs_.size(), action, jobs_[i].result.name)
         << std::endl;
  }

  void run_job(Job& job, Round round) {
    // The bill does not cover one sweep's inputs beside another's.
    const Job* last = std::exchange(last_, &job);
    if (last != nullptr && last->sweep != job.sweep && last->release_inputs) last->release_inputs();
    Result& result = job.result;
    try {
      job.run(job, round, run_);
    } catch (const std::bad_alloc&) {
      result.error = "out of host memory";
    } catch (const std::exception& error) {
      result.error = error.what();
    }
    if (!result.error.empty()) run_.warn(fmt::format("{} failed: {}", result.name, result.error));
  }

  void open_device_tracer() {
    try {
      run_.device_tracer = profiling::open_cupti();
    } catch (const std::runtime_error& error) {
      run_.warn(fmt::format("traces will hold host ranges only: {}", error.what()));
    }
  }

  // The file is rewritten whole, so once that takes long it is done less often.
  void save() {
    constexpr std::size_t kAlwaysSaved = 64;
    constexpr double kWorkPerSave = 20;
    const double start = Sampler::wall_seconds();
    if (!report_.sweep || !is_resumable(options_)) return;
    if (++finished_ > kAlwaysSaved && start < next_save_) return;
    Report so_far = report_;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      const Job& job = jobs_[i];
      if (is_measured_[i]) so_far.results.push_back(job.result);
      if (!is_measured_[i] || awaits_trace(job)) so_far.sweep->pending.push_back(job.result.name);
    }
    try {
      write_file(options_.json, [&](std::ostream& out) { write_json(so_far, out); });
    } catch (const std::runtime_error& error) {
      run_.warn(fmt::format("the results so far are not saved: {}", error.what()));
    }
    next_save_ = start + kWorkPerSave * (Sampler::wall_seconds() - start);
  }

  std::vector<Job> jobs_;
  const RunOptions& options_;
  Run& run_;
  Report& report_;
  std::ostream& log_;
  std::vector<bool> is_measured_;
  const Job* last_ = nullptr;
  std::size_t finished_ = 0;
  double next_save_ = 0;
};

}  // namespace

void run_schedule(std::vector<Job> jobs, const RunOptions& options, Run& run, Report& report,
                  std::ostream& log) {
  Schedule schedule(std::move(jobs), options, run, report, log);
  if (!options.is_dry) {
    schedule.measure();
    schedule.trace();
  }
  schedule.hand_over();
}

}  // namespace embcache::bench
