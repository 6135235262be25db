// `nbit-uvm-compare-direct-mapped`: the same requests from HBM and through two kinds of cache.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "bench/fbgemm/figures.h"
#include "bench/fbgemm/subcommand.h"
#include "bench/results/result.h"
#include "bench/run/resolve.h"

namespace embcache::bench::fbgemm {
namespace {

namespace fs = std::filesystem;

// The timed phases, in order. --record-cache adds a counted one for each but the first.
constexpr std::array kContenders = {"HBM", "32way", "1way"};

Volume volume_of(const Flags& flags, const Result& result) {
  return {flags, {{flags.integer("num_tables")}}, result};
}

Lines contender_lines(const Flags& flags, const char* name, const Result& result) {
  const Volume volume = volume_of(flags, result);
  const double us = result.time->median();
  return {fmt::format(
      "[{:^8}] UVM NBit Forward, {}, {}, W: {}, {}, Time: {:.0f}us", name, row_type(flags),
      shape_text(flags, {flags.integer("num_tables")}, volume, "E_uvm"),
      python_bool(flags.is_on("weighted")), scraped(volume.forward_bytes(), us), us)};
}

std::string stats_dict(const Result& result) {
  std::vector<std::string> items;
  items.reserve(kUvmCacheStats.size());
  for (const auto& [name, member] : kUvmCacheStats) {
    items.push_back(fmt::format("'{}': {}", name, result.counters->uvm_cache_stats.*member));
  }
  return fmt::format("{{{}}}", joined(items));
}

Lines stats_lines(const char* name, const Result& result) {
  return {fmt::format("[{:>8}] cache stats {}", name, stats_dict(result))};
}

// A Python dict, which is what FBGEMM's readers of this file expect, and which back end it is from.
void write_stats(const Flags& flags, const std::vector<Result>& results, std::ostream& out) {
  const Volume volume = volume_of(flags, results[0]);
  out << fmt::format("{{'B': {}, 'T': {}, 'E': {}, 'L': {}, 'D': {}, 'reuse': {}, 'backend': '{}'",
                     flags.integer("batch_size"), flags.integer("num_tables"),
                     flags.integer("num_embeddings"), flags.integer("bag_size"), volume.mean_dim,
                     python_float(flags.real("reuse")), results[0].backend);
  for (std::size_t i = 0; i < kContenders.size(); ++i) {
    out << fmt::format(", '{}': {{'bytes': {}, 'time_per_iter': {}", kContenders[i],
                       python_float(volume.forward_bytes()),
                       python_float(results[i].time->median()));
    if (i > 0 && flags.is_on("record_cache")) {
      out << ", 'cache_stats': " << stats_dict(results[kContenders.size() + i - 1]);
    }
    out << '}';
  }
  out << "}\n";
}

void write_requests(const Flags& flags, const NativeLine& native,
                    const std::vector<Result>& /*results*/, std::ostream& out) {
  const Warn warn = [&](const std::string& text) { flags.warn(text); };
  const auto spec = std::get<CacheBenchSpec>(native.spec(warn));
  Requests requests(Requests::Use::kTimed, warn);
  Config unused;
  const std::span<const HostBatch> batches =
      requests.workload(requests.resolve(spec, unused), spec.threads).measured();
  const std::size_t count = std::min<std::size_t>(flags.integer("dump_requests"), batches.size());
  for (const HostBatch& batch : batches.first(count)) {
    out << fmt::format("[{}]\n[{}]\n", fmt::join(batch.indices, ", "),
                       fmt::join(batch.offsets, ", "));
  }
}

std::string path_under_home(const std::string& test_name, const char* file) {
  const char* variable = std::getenv("HOME");
  const fs::path home = variable != nullptr && *variable != '\0' ? variable : ".";
  try {
    const fs::path path = fs::weakly_canonical(fs::absolute(home / test_name / file));
    const fs::path inside = path.lexically_relative(fs::weakly_canonical(fs::absolute(home)));
    if (inside.empty() || *inside.begin() == "..") {
      refuse("--test-name {} leads out of $HOME; name a folder in it", in_quotes(test_name));
    }
    return path;
  } catch (const fs::filesystem_error& error) {
    refuse("--test-name {}: {}", in_quotes(test_name), error.code().message());
  }
}

std::vector<SideFile> test_files(const Flags& flags, const NativeLine& native) {
  if (!flags.has("test_name")) {
    flags.warn_if_given({"dump_requests"}, "there is no folder to write to without --test-name");
    return {};
  }
  const std::string& name = flags.text("test_name");
  std::vector<SideFile> files = {
      {"--test-name", path_under_home(name, "uvm_stats.txt"), std::bind_front(write_stats, flags)}};
  if (flags.integer("dump_requests") > 0) {
    files.push_back({"--dump-requests", path_under_home(name, "requests.txt"),
                     std::bind_front(write_requests, flags, native)});
  }
  return files;
}

Translation translate_compare(const Flags& flags) {
  if (!flags.has("use_cache")) {
    flags.warn(
        "--use-cache is implied: without it, FBGEMM's 32way and 1way are the same uncached run");
  } else if (!flags.is_on("use_cache")) {
    refuse("--use-cache false leaves no caches to compare; nbit-uvm times uncached tables");
  }
  const TbeLines lines(flags, Module::kInference);
  const std::int64_t tables = flags.integer("num_tables");
  const NativeLine associative = lines.over({{tables, uvm_placement(flags), /*is_cached=*/true}});
  const std::array natives = {lines.over({{tables, "device"}}), associative,
                              NativeLine(associative).set("policy", "direct")};

  Translation translation = {.files = test_files(flags, natives[0])};
  for (std::size_t i = 0; i < natives.size(); ++i) {
    NativeLine timed = natives[i];
    if (i > 0) timed.set("counters", false);
    translation.phases.push_back(
        {kContenders[i], timed, std::bind_front(contender_lines, flags, kContenders[i])});
  }
  for (std::size_t i = 1; i < natives.size() && flags.is_on("record_cache"); ++i) {
    translation.phases.push_back({fmt::format("{}_stats", kContenders[i]), natives[i],
                                  std::bind_front(stats_lines, kContenders[i])});
  }
  return translation;
}

}  // namespace

Subcommand nbit_uvm_compare_direct_mapped() {
  return {
      "nbit-uvm-compare-direct-mapped", "Compare HBM, a 32-way cache and a direct-mapped one",
      concatenated(
          {tbe_parameters(Module::kInference, /*reuse=*/"0.1", /*warmup_runs=*/"10"),
           {{"use_cache", Kind::kSwitch, "", "Implied"},
            {"record_cache", Kind::kSwitch, "", "Run each cache again, for its uvm_cache_stats"},
            {"test_name", Kind::kText, "", "Write uvm_stats.txt to this folder in $HOME"},
            {"dump_requests", Kind::kInteger, "0",
             "Write so many batches to requests.txt there"}}}),
      translate_compare, "--num-tables 4 --record-cache"};
}

}  // namespace embcache::bench::fbgemm
