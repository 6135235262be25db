
#include "bench/cli/runner.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/output.h"
#include "base/text.h"
#include "bench/cli/outputs.h"
#include "bench/cli/schedule.h"
#include "bench/measure/host.h"
#include "bench/nightly/dashboard.h"
#include "bench/results/digest.h"
#include "bench/results/result_file.h"
#include "bench/results/tables.h"
#include "bench/version.h"

namespace embcache::bench {
namespace {

Backend choose_backend(const RunOptions& options, const Warn& warn) {
  if (options.backend == Backend::kCpu) return Backend::kCpu;
  make_gpu_current(options.ordinal);
  const std::optional<std::string> reason = why_unavailable({Backend::kCuda, options.ordinal});
  if (!reason) return Backend::kCuda;
  if (options.backend) {
    refuse("--backend cuda needs a GPU, but {}; use --backend cpu or auto", *reason);
  }
  warn(fmt::format("no usable GPU ({}), so this runs on the CPU back end", *reason));
  return Backend::kCpu;
}

Context context_of(const Machine& machine) {
  Context context = {.version = version(),
                     .git_commit = git_commit(),
                     .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
                     .cpu = cpu_name(),
                     .cpu_vectors = vector_target(),
                     .details = {{"build_type", std::string(build_type())}, {"host", host_name()}}};
  if (context.git_commit.empty() || context.git_commit.ends_with("-dirty")) {
    // The commit does not tell such builds apart.
    static const std::string program = digest_of_file("/proc/self/exe").value_or("");
    context.details.emplace_back("program_hash", program);
  }
  if (const Gpu* gpu = machine.gpu()) {
    context.gpu = gpu->info().name;
    std::ranges::copy(gpu->nvml().details(), std::back_inserter(context.details));
    std::ranges::copy(gpu->info().versions, std::back_inserter(context.details));
  }
  return context;
}

// Points of a sweep coincide where a swept parameter does not apply to them.
void drop_repeats(std::vector<Job>& jobs) {
  std::set<std::string> names;
  std::erase_if(jobs, [&](const Job& job) { return !names.insert(job.result.name).second; });
}

// Leaves an error on each configuration that does not fit.
void check_memory(std::vector<Job>& jobs, const Machine& machine) {
  const std::size_t host_bytes = available_host_bytes();
  const std::size_t device_bytes = machine.gpu() != nullptr ? machine.gpu()->free_bytes() : 0;
  for (Job& job : jobs) {
    const auto check = [&](std::size_t needed, std::size_t available, const char* where) {
      if (needed <= available) return;
      job.result.error = fmt::format("needs {} of {} memory, but only {} is available",
                                     byte_size(needed), where, byte_size(available));
    };
    check(job.result.memory.device_bytes, device_bytes, "GPU");
    check(job.result.memory.host_bytes, host_bytes, "host");
  }
}

}  // namespace

Warn warn_on(std::ostream& log) {
  return [&log, said = std::make_shared<std::set<std::string>>()](const std::string& text) {
    if (said->insert(text).second) log << "embcache: " << text << std::endl;
  };
}

Runner::Runner(RunOptions options, std::ostream& out, std::ostream& log)
    : options_(std::move(options)),
      out_(out),
      log_(log),
      run_{Machine(choose_backend(options_, warn_on(log)), options_.ordinal), warn_on(log),
           options_.traced_batches, options_.stopping} {}

std::vector<Job> Runner::plan(const Suite& suite, const Arguments& arguments) const {
  std::vector<Job> jobs = suite.plan(arguments, run_);
  drop_repeats(jobs);
  for (Job& job : jobs) {
    job.is_timed = suite.is_timed;
    job.result.backend = suite.is_timed ? run_.machine.backend_name() : "cpu";
  }
  check_memory(jobs, run_.machine);
  return jobs;
}

Report Runner::run(std::vector<Job> jobs, std::optional<SweepPart> part) {
  Report report = {.context = context_of(run_.machine), .sweep = std::move(part)};
  if (options_.is_dry) report.context.details.emplace_back("dry_run", true);
  run_schedule(std::move(jobs), options_, run_, report, log_);
  return report;
}

bool Runner::publish(const Report& report, const std::string& epilogue) const {
  const Output json = results_output(options_, out_);
  const auto write_results = [&](std::ostream& stream) { write_json(report, stream); };
  // The file goes first, since a closed pipe would end the process. If it fails, the tables are
  // what is left of the run.
  std::exception_ptr failure;
  try {
    if (!json.is_standard_output()) json.write(write_results);
    if (!options_.html.empty() && !options_.is_dry) write_sweep_page(report, options_.html);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  (options_.is_dry ? write_plan_table : write_tables)(report, text());
  text() << epilogue;
  if (json.is_standard_output()) json.write(write_results);
  if (failure) std::rethrow_exception(failure);
  return options_.is_dry || std::ranges::all_of(report.results, [](const Result& result) {
           return result.error.empty();
         });
}

}  // namespace embcache::bench
