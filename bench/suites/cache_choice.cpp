#include "bench/suites/cache_choice.h"

#include <array>
#include <set>
#include <utility>

#include "base/error.h"
#include "bench/suites/parameters.h"
#include "bench/suites/table_choice.h"
#include "bench/sweep/sweep.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

constexpr Names<Policy, 5> kPolicies = {{{{"direct", Policy::kDirect},
                                          {"lru", Policy::kLru},
                                          {"lfu", Policy::kLfu},
                                          {"adaptive", Policy::kAdaptive},
                                          {"lookahead", Policy::kLookahead}}}};

constexpr Names<PrefetchAlgorithm, 2> kPrefetchAlgorithms = {
    {{{"sort_free", PrefetchAlgorithm::kSortFree}, {"sorted", PrefetchAlgorithm::kSorted}}}};

constexpr std::array kSizeNames = {"cache_load_factor", "cache_sets", "cache_bytes"};
// Only some policies have these.
constexpr std::array kPolicyNames = {"lookahead", "staging_bytes"};

}  // namespace

// Staging that is paid for in slots is best kept small. docs/policies.md gives the figures.
std::int64_t staging_share(Policy policy, std::int64_t cache_bytes) {
  return cache_bytes / (policy == Policy::kLookahead ? 8 : 64);
}

Parameters cache_parameters(Uncached uncached) {
  std::vector<std::string> policies = kPolicies.all();
  if (uncached == Uncached::kAllowed) policies.emplace_back("none");
  return {{.name = "policy",
           .kind = Kind::kChoice,
           .fallback = "lru",
           .help = "The cache's policy",
           .choices = policies},
          {"cache_load_factor", Kind::kReal, "",
           "Slots as a share of the cached tables' rows (default: 0.2)", 0, 1},
          {"cache_sets", Kind::kInteger, "", "Or: the number of sets", 1, kMaxSlots},
          {"cache_bytes", Kind::kBytes, "",
           "Or: a cap on rows, metadata and staging, such as 64MiB", 1},
          {"lookahead", Kind::kInteger, "8",
           "Batches that --policy lookahead is told of in advance", 1, kMaxLookahead},
          {"staging_bytes", Kind::kBytes, "",
           "adaptive, lookahead: a cap on staging (default: none, or a share of --cache-bytes)"}};
}

Parameter cache_precision_parameter() {
  return {.name = "cache_precision",
          .kind = Kind::kChoice,
          .help = "The type of the cached rows: the weights' (the default), fp32, fp16 or bf16",
          .choices = kRowTypes.all()};
}

Parameter pipeline_depth_parameter() {
  return {"pipeline_depth",
          Kind::kInteger,
          "0",
          "Batches that the prefetch runs ahead by; their rows are locked",
          0,
          100};
}

Parameter prefetch_algorithm_parameter() {
  return {
      .name = "prefetch_algorithm",
      .kind = Kind::kChoice,
      .fallback = "sort_free",
      .help = "lru, lfu: how a GPU groups the misses; sorted is the baseline. The CPU ignores it",
      .choices = kPrefetchAlgorithms.all()};
}

Parameter copy_blocks_parameter() {
  return {"copy_blocks",
          Kind::kInteger,
          "",
          "The most blocks that a GPU copies missed rows with (default, or 0: 16 when pipelined, "
          "otherwise 4 for each multiprocessor). The CPU ignores it",
          0,
          1 << 20};
}

std::vector<CacheChoice> CacheChoice::all_in(const Arguments& arguments, Uncached uncached) {
  const Sweep sweep(cache_parameters(uncached), arguments);
  std::vector<CacheChoice> choices;
  std::set<std::string_view> swept;
  for (const Config& config : sweep.configs()) {
    if (config.text("policy") == "none") continue;
    CacheChoice choice(config);
    for (const char* name : kPolicyNames) {
      if (choice.choice_.has(name) && config.at(name) != sweep.configs()[0].at(name))
        swept.insert(name);
    }
    choices.push_back(std::move(choice));
  }
  for (const char* name : kPolicyNames) {
    bool is_used = false;
    for (CacheChoice& choice : choices) {
      is_used |= choice.choice_.has(name);
      if (choice.choice_.has(name) && swept.contains(name))
        choice.name_ += name_part(choice.choice_, name);
    }
    if (!is_used) refuse_any(arguments, {name}, "has no meaning for these policies");
  }
  std::set<std::string> names;
  std::erase_if(choices,
                [&](const CacheChoice& choice) { return !names.insert(choice.name_).second; });
  return choices;
}

CacheChoice::CacheChoice(Config choice) : choice_(std::move(choice)) {
  for (const char* name : kSizeNames) {
    if (!choice_.has(name)) continue;
    if (!size_name_.empty()) {
      refuse("{} and {} both size the cache; give one", flag_of(size_name_), flag_of(name));
    }
    size_name_ = name;
  }
  if (size_name_.empty()) {
    size_name_ = "cache_load_factor";
    choice_.set(size_name_, 0.2);
  }
  const Policy policy = kPolicies[choice_.text("policy")];
  if (policy != Policy::kLookahead) choice_.erase("lookahead");
  if (!stages_rows(policy)) choice_.erase("staging_bytes");
  name_ = name_part(choice_, "policy") + name_part(choice_, size_name_);
}

std::int64_t CacheChoice::sets_for(const TablesOptions& tables, const CacheOptions& options) const {
  try {
    if (choice_.has("cache_sets")) return choice_.integer("cache_sets");
    if (choice_.has("cache_bytes"))
      return sets_for_bytes(tables, options, choice_.integer("cache_bytes"));
    return sets_for_load_factor(tables, options.policy, choice_.real("cache_load_factor"));
  } catch (const UsageError& error) {
    refuse("{}: {}", flag_of(size_name_), error.what());
  }
}

CacheOptions CacheChoice::apply(const TablesOptions& tables, const WorkloadShape& shape,
                                Result& result, WriteBack write_back) const {
  Config& config = result.config;
  if (!has_cached_table(tables))
    refuse("--table-placements has no table with +cache for the cache to serve");
  config.set_default("cache_precision", config.at("weights_precision"));
  CacheOptions options = {.policy = kPolicies[choice_.text("policy")],
                          .max_indices = shape.max_indices,
                          .max_distinct_rows = shape.indices,
                          .dtype = kRowTypes[config.text("cache_precision")],
                          .write_back = write_back,
                          .pipeline_depth = config.has("pipeline_depth")
                                                ? static_cast<int>(config.integer("pipeline_depth"))
                                                : 0};
  if (options.dtype != tables.dtype && detail::is_packed(*options.dtype)) {
    refuse(
        "--cache-precision {} needs weights of that type, since a fill does not quantise; use "
        "fp32, fp16 or bf16",
        config.text("cache_precision"));
  }
  if (options.policy != Policy::kLru && options.policy != Policy::kLfu)
    config.erase("prefetch_algorithm");
  if (config.has("prefetch_algorithm"))
    options.prefetch_algorithm = kPrefetchAlgorithms[config.text("prefetch_algorithm")];
  if (config.has("copy_blocks"))
    options.copy_blocks = static_cast<int>(config.integer("copy_blocks"));
  if (choice_.has("lookahead")) options.lookahead = static_cast<int>(choice_.integer("lookahead"));
  if (choice_.has("staging_bytes")) {
    options.max_staging_bytes = choice_.integer("staging_bytes");
  } else if (choice_.has("cache_bytes") && stages_rows(options.policy)) {
    options.max_staging_bytes = staging_share(options.policy, choice_.integer("cache_bytes"));
    config.set("staging_bytes", static_cast<std::int64_t>(*options.max_staging_bytes));
  }
  options.sets = sets_for(tables, options);
  const std::int64_t slots = options.sets * ways_of(options.policy);
  if (slots > kMaxSlots) {
    refuse(
        "{} asks for a cache of {} slots, which is too large: one cache in memory holds at most {}",
        flag_of(size_name_), slots, kMaxSlots);
  }
  double rows = 0;
  for (const TableSpec& table : tables.tables)
    rows += table.is_cached ? static_cast<double>(table.rows) : 0;
  result.effective_load_factor = static_cast<double>(slots) / std::max(rows, 1.0);
  for (const auto& [name, value] : choice_.fields()) config.set(name, value);
  config.set("cache_sets", options.sets);
  config.set_default("cache_load_factor", *result.effective_load_factor);
  return options;
}

}  // namespace embcache::bench
