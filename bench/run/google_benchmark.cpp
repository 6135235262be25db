#include "bench/run/google_benchmark.h"

#include <benchmark/benchmark.h>

#include <memory>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "bench/results/result.h"

namespace embcache::bench {
namespace {

// Google Benchmark's cases and flags are the process's. This owns them for one run.
class Registry {
 public:
  // Its flags start as the BENCHMARK_* variables say, and ours must overrule those.
  explicit Registry(bool only_lists) {
    std::vector<std::string> words = {"embcache",
                                      fmt::format("--benchmark_list_tests={}", only_lists),
                                      "--benchmark_format=console",
                                      "--benchmark_out=",
                                      "--benchmark_out_format=json",
                                      "--benchmark_color=false",
                                      "--benchmark_time_unit=us",
                                      "--benchmark_min_warmup_time=0",
                                      "--benchmark_perf_counters=",
                                      "--benchmark_enable_random_interleaving=false"};
    std::vector<char*> argv;
    argv.reserve(words.size());
    for (std::string& word : words) argv.push_back(word.data());
    int count = static_cast<int>(argv.size());
    benchmark::Initialize(&count, argv.data());
    benchmark::BenchmarkReporter::Context::executable_name = "embcache";
  }
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry() { benchmark::ClearRegisteredBenchmarks(); }
};

// A cache has state, so every pass must run the same batches, and the passes of several
// configurations take turns. The schedule has therefore timed them already, and a case gives each
// repetition one of them.
void register_case(const Result& result, const std::string& processor) {
  const std::string failure = failure_of(result);
  const std::size_t passes = failure.empty() ? result.time->samples.size() : 1;
  auto repeat = [&result, failure, processor,
                 pass = std::size_t{0}](benchmark::State& state) mutable {
    if (!failure.empty()) return state.SkipWithError(failure.c_str());
    while (state.KeepRunning()) state.SetIterationTime(result.time->samples.at(pass) / 1e6);
    for (const Stage& stage : result.stages) {
      state.counters[stage.name + "_us"] = stage.time.samples.at(pass);
    }
    if (const auto rate = miss_rate(result)) state.counters["miss_rate"] = *rate;
    state.SetLabel(processor);
    ++pass;
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it.
  benchmark::RegisterBenchmark(series_name(result).c_str(), repeat)
      ->Iterations(1)
      ->Repetitions(static_cast<int>(passes))
      ->ReportAggregatesOnly(false)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

// Keeps a case's name as it is listed, whatever the repetitions, and shows the one clock that the
// passes had.
template <typename Reporter>
class CaseReporter final : public Reporter {
 public:
  using Reporter::Reporter;

  void ReportRuns(const std::vector<benchmark::BenchmarkReporter::Run>& measured) override {
    std::vector<benchmark::BenchmarkReporter::Run> runs = measured;
    for (benchmark::BenchmarkReporter::Run& run : runs) {
      run.run_name = {.function_name = run.run_name.function_name};
      run.cpu_accumulated_time = run.real_accumulated_time;
    }
    Reporter::ReportRuns(runs);
  }
};

}  // namespace

std::vector<std::string> select_cases(const std::string& filter, std::vector<Job>& jobs) {
  // std::regex overflows the stack on a long one.
  constexpr std::size_t kLongestFilter = 4096;
  if (filter.size() > kLongestFilter) {
    refuse("--benchmark_filter is longer than {} characters", kLongestFilter);
  }
  const Registry registry(/*only_lists=*/true);
  for (const Job& job : jobs) {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it.
    benchmark::RegisterBenchmark(series_name(job.result).c_str(), [](benchmark::State&) {});
  }
  std::stringstream matches;
  std::ostringstream complaint;
  benchmark::ConsoleReporter lister;
  lister.SetOutputStream(&matches);
  lister.SetErrorStream(&complaint);
  if (benchmark::RunSpecifiedBenchmarks(&lister, filter) == 0) {
    refuse("--benchmark_filter: {}; --benchmark_list_tests lists the cases",
           printable(trimmed(replaced(complaint.str(), '\n', ' '))));
  }

  std::vector<std::string> names;
  for (std::string name; std::getline(matches, name);) names.push_back(name);
  const std::set<std::string> kept(names.begin(), names.end());
  std::erase_if(jobs, [&](const Job& job) { return !kept.contains(series_name(job.result)); });
  return names;
}

void write_cases(const Report& report, GoogleBenchmarkSpec::Format format, std::ostream& out) {
  const Registry registry(/*only_lists=*/false);
  for (const Result& result : report.results) {
    register_case(result, processor_of(report.context, result.backend));
  }

  std::unique_ptr<benchmark::BenchmarkReporter> reporter;
  if (format == GoogleBenchmarkSpec::Format::kJson) {
    reporter = std::make_unique<CaseReporter<benchmark::JSONReporter>>();
  } else {
    reporter = std::make_unique<CaseReporter<benchmark::ConsoleReporter>>(
        benchmark::ConsoleReporter::OO_None);
  }
  reporter->SetOutputStream(&out);
  reporter->SetErrorStream(&out);  // Where the console's context goes.
  benchmark::RunSpecifiedBenchmarks(reporter.get(), "all");
}

}  // namespace embcache::bench
