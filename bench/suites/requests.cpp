#include "bench/suites/requests.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "bench/measure/host.h"
#include "bench/suites/parameters.h"
#include "bench/suites/presets.h"
#include "bench/sweep/table_list.h"
#include "bench/workload/file_order.h"

namespace embcache::bench {
namespace {

constexpr std::int64_t kGeneratedBatches = 100;
constexpr double kMaxGeneratedRows = 1e15;

const std::initializer_list<std::string_view> kGeneratorNames = {
    "preset",          "num_embeddings", "bag_size", "table_bag_sizes", "bag_size_sigma",
    "bag_size_jitter", "distribution",   "alpha",    "reuse",           "drift"};
const std::initializer_list<std::string_view> kFileNames = {"columns", "order_by", "header",
                                                            "id_map",  "tables",   "epochs"};

// A per-table list, and the parameter that it replaces.
struct ListedParameter {
  const char* list;
  const char* single;
  double min;
  double max;
};
constexpr ListedParameter kRowsList = {"table_rows", "num_embeddings", 1, kMaxGeneratedRows};
constexpr ListedParameter kBagSizesList = {"table_bag_sizes", "bag_size", 0, kMaxIndices};

std::vector<std::int64_t> listed_values(const Config& config, const ListedParameter& parameter) {
  return table_integers(parameter.list, config.text(parameter.list), config.integer("num_tables"),
                        parameter.min, parameter.max);
}

// Leaves one of the two. A list of equal values becomes the single parameter, so that its results
// compare with those of the plain flag.
void settle_list(Config& config, const ListedParameter& parameter) {
  if (!config.has(parameter.list)) return;
  const auto [least, most] = std::ranges::minmax(listed_values(config, parameter));
  config.set(parameter.single, most);
  config.erase(least == most ? parameter.list : parameter.single);
}

PerTable per_table_of(const Config& config, const ListedParameter& parameter) {
  if (config.has(parameter.list)) return listed_values(config, parameter);
  return config.integer(parameter.single);
}

GeneratorOptions generator_of(const Config& config) {
  return {.tables = config.integer("num_tables"),
          .rows = per_table_of(config, kRowsList),
          .batch_size = config.integer("batch_size"),
          .bag_size = per_table_of(config, kBagSizesList),
          .bag_size_sigma = config.real("bag_size_sigma"),
          .bag_size_jitter = config.real("bag_size_jitter"),
          .batches = config.integer("warmup_batches") + config.integer("iters"),
          .zipf_alpha = config.has("alpha") ? std::optional(config.real("alpha")) : std::nullopt,
          .reuse = config.real("reuse"),
          .drift = config.has("drift") ? config.integer("drift") : 0,
          .seed = config.integer("seed")};
}

// Counting varied bags takes a draw for each, so a workload that cannot fit is refused before that.
void check_nominal_size(GeneratorOptions options) {
  options.bag_size_sigma = options.bag_size_jitter = 0;
  const std::size_t needed = host_bytes_of(shape_of(options));
  const std::size_t available = available_host_bytes();
  if (needed <= available) return;
  refuse(
      "the requests need about {} of host memory, but only {} is available; lower --iters or "
      "--batch-size",
      byte_size(needed), byte_size(available));
}

bool has_indices_from(const GeneratorOptions& options, std::int64_t first_batch) {
  for (std::int64_t batch = first_batch; batch < options.batches; ++batch) {
    if (indices_in_batch(options, batch) > 0) return true;
  }
  return false;
}

}  // namespace

Parameters request_parameters(const char* warmup_help) {
  return {
      {"requests", Kind::kFiles, "",
       "CSV or TSV logs, or .pt, .npz or .npy files, gzipped or not; run whole and in order"},
      {"columns", Kind::kText, "", "Text: a column per table, by name, number or range (15-40)"},
      {"order_by", Kind::kText, "", "Text: sort the samples by this column first"},
      {"header", Kind::kSwitch, "", "Text: line 1 is a header (implied by a named column)"},
      {"tables", Kind::kText, "", "Tensors: the tables to keep, by number from 0 or range (4-7)"},
      {.name = "id_map",
       .kind = Kind::kChoice,
       .help = "Files: how ids become rows (default: dense for text, raw for tensors)",
       .choices = kIdMaps.all()},
      {"epochs", Kind::kInteger, "", "Files: times to run them (default: 1)", 1, 2 * kMaxBatches},
      {"table_rows", Kind::kText, "",
       "Each table's rows, such as 1000,3x50 (default for files: up to its highest)"},
      seed_parameter(),
      preset_parameter(),
      {"num_tables", Kind::kInteger, "32",
       "Generated: tables. Tensors: how many, where a file does not say", 1, 1 << 20},
      {"num_embeddings", Kind::kInteger, "100000", "Generated: rows per table", 1,
       kMaxGeneratedRows},
      {"bag_size", Kind::kInteger, "20", "Generated: indices per bag", 1, kMaxIndices},
      {"table_bag_sizes", Kind::kText, "", "Generated: each table's bag size, such as 1,31x20"},
      {"bag_size_sigma", Kind::kReal, "0", "Generated: deviation of normal bag lengths", 0, 1e9},
      {"bag_size_jitter", Kind::kReal, "0",
       "Generated: or uniform lengths, within this share of the bag size", 0, 1},
      {.name = "distribution",
       .kind = Kind::kChoice,
       .fallback = "zipf",
       .help = "Generated: how rows are drawn",
       .choices = {"zipf", "uniform"}},
      {"alpha", Kind::kReal, "1.15", "Generated: Zipf's exponent; any, also 1 and below", 0, 100},
      {"drift", Kind::kInteger, "0", "Generated: rows that Zipf's ranking moves on by, each batch"},
      {"reuse", Kind::kReal, "0", "Generated: share of a batch repeated from the one before", 0, 1},
      {"batch_size", Kind::kInteger, "512",
       "Samples per batch. Tensor files keep their own batches unless it is given", 1, kMaxIndices},
      {"iters", Kind::kInteger, "", "Measured batches (default: 100, or all of the files)", 1,
       kMaxBatches},
      {"warmup_batches", Kind::kInteger, "", warmup_help, 0, kMaxBatches},
  };
}

Requests::Requests(const Arguments& arguments, GeneratedWarmup generated_warmup, Warn warn,
                   const RequestLog* given)
    : arguments_(arguments),
      generated_warmup_(generated_warmup),
      warn_(std::move(warn)),
      given_(given),
      has_tensors_(given != nullptr) {
  if (given != nullptr) return;
  const auto named = arguments.find("requests");
  if (named == arguments.end()) {
    check_generator_flags();
    return;
  }
  refuse_any(arguments, kGeneratorNames,
             "shapes generated requests, so it cannot go with --requests");
  files_ = in_natural_order(named->second);
  if (const auto moved = std::ranges::mismatch(files_, named->second); moved.in1 != files_.end()) {
    warn_(fmt::format("the request files run in natural order, so {} comes before {}", *moved.in1,
                      *moved.in2));
  }
  has_tensors_ = are_tensor_files(files_);
  if (has_tensors_) return;
  refuse_any(arguments, {"num_tables"},
             "cannot go with a text log, whose tables are its --columns");
  refuse_any(
      arguments, {"tables"},
      fmt::format("is for tensor files, and {} is not one; --columns picks a text log's tables",
                  files_[0]));
}

void Requests::check_generator_flags() {
  refuse_any(arguments_, kFileNames, "describes request files, so it needs --requests");
  for (const ListedParameter& parameter : {kRowsList, kBagSizesList}) {
    const auto list = arguments_.find(parameter.list);
    if (list == arguments_.end()) continue;
    if (arguments_.contains(parameter.single)) {
      refuse("{} cannot go with {}; give one", flag_of(parameter.list), flag_of(parameter.single));
    }
    if (!listed_tables_ && !arguments_.contains("num_tables")) {
      listed_tables_ = table_list_length(parameter.list, list->second.back());
    }
  }
  const auto placements = arguments_.find("table_placements");
  if (placements != arguments_.end() && !listed_tables_ && !arguments_.contains("num_tables")) {
    listed_tables_ = table_list_length(placements->first, placements->second.back());
  }
  const auto distribution = arguments_.find("distribution");
  if (distribution != arguments_.end() && lower_case(distribution->second.back()) == "uniform") {
    refuse_any(arguments_, {"alpha", "drift"}, "has no meaning for --distribution uniform");
  }
}

WorkloadShape Requests::settle(Config& config, Reading reading) {
  return is_logged(config) ? settle_files(config) : settle_generated(config, reading);
}

WorkloadShape Requests::settle_generated(Config& config, Reading reading) {
  for (const std::string_view name : kFileNames) config.erase(name);
  Arguments given = arguments_;
  if (listed_tables_) {
    config.set("num_tables", static_cast<std::int64_t>(*listed_tables_));
    given["num_tables"] = {std::to_string(*listed_tables_)};
  }
  apply_preset(given, config);
  if (config.text("distribution") == "uniform") {
    config.erase("alpha");
    config.erase("drift");
  }
  config.set_default("iters", kGeneratedBatches);
  config.set_default("warmup_batches",
                     generated_warmup_ == GeneratedWarmup::kNone ? 0 : config.integer("iters"));
  settle_list(config, kRowsList);
  settle_list(config, kBagSizesList);

  const GeneratorOptions options = generator_of(config);
  if (options.bag_size_sigma > 0 && options.bag_size_jitter > 0) {
    refuse("--bag-size-jitter cannot go with --bag-size-sigma; give one");
  }
  if (reading == Reading::kHeld && options.has_varied_bags()) check_nominal_size(options);
  const WorkloadShape& shape = shape_for(config);
  if (shape.indices == 0 ||
      (options.has_varied_bags() && !has_indices_from(options, config.integer("warmup_batches")))) {
    refuse("every measured bag is empty; raise --bag-size or --table-bag-sizes");
  }
  return shape;
}

WorkloadShape Requests::settle_files(Config& config) {
  for (const std::string_view name : kGeneratorNames) config.erase(name);
  if (!arguments_.contains("num_tables")) config.erase("num_tables");
  if (given_ == nullptr) config.set("requests", files_);
  config.set_default("id_map", std::string(has_tensors_ ? "raw" : "dense"));
  config.set_default("warmup_batches", std::int64_t{0});
  const RequestLog& log = log_for(config);
  const std::int64_t batch_size = batch_size_for(config, log);
  const std::int64_t warmup = config.integer("warmup_batches");
  const std::int64_t epochs = config.has("epochs") ? config.integer("epochs") : 1;
  const std::int64_t left = epochs * log.batch_count(batch_size) - warmup;
  if (left <= 0) {
    refuse("--warmup-batches {} leaves nothing to measure: the requests make {} batches {}", warmup,
           left + warmup,
           batch_size == RequestLog::kAsSaved ? "as saved, which --batch-size cuts smaller"
                                              : fmt::format("of {}", batch_size));
  }
  const std::int64_t iters = config.has("iters") ? std::min(config.integer("iters"), left) : left;
  config.set("iters", iters);
  if (log.indices_in(batch_size, warmup, warmup + iters) == 0) {
    refuse("the batches that --warmup-batches {} and --iters {} leave hold no ids", warmup, iters);
  }
  const WorkloadShape& shape = shape_for(config);
  if (batch_size == RequestLog::kAsSaved) config.set("batch_size", shape.max_samples);
  return shape;
}

std::int64_t Requests::batch_size_for(const Config& config, const RequestLog& log) const {
  const bool keeps_saved = log.has_saved_batches() && !arguments_.contains("batch_size");
  return keeps_saved ? RequestLog::kAsSaved : config.integer("batch_size");
}

const RequestLog& Requests::log_for(const Config& config) {
  if (given_ != nullptr) return *given_;
  const LogKey key = {
      .id_map = kIdMaps[config.text("id_map")],
      .header = config.has("header") ? std::optional(config.is_on("header")) : std::nullopt,
      .saved_tables = config.has("num_tables") ? config.integer("num_tables") : 0};
  if (const auto known = logs_.find(key); known != logs_.end()) return known->second;
  for (const std::string& file : files_) {
    std::error_code ignored;
    if (logs_.empty() || !std::filesystem::is_other(file, ignored)) continue;
    refuse("{} can be read only once, so --id-map and --header take one value each", file);
  }

  const auto text_or_empty = [&](const char* name) {
    return config.has(name) ? config.text(name) : "";
  };
  const LogOptions options = {.files = files_,
                              .columns = text_or_empty("columns"),
                              .tables = text_or_empty("tables"),
                              .order_by = text_or_empty("order_by"),
                              .header = key.header,
                              .id_map = key.id_map,
                              .table_rows = text_or_empty("table_rows"),
                              .max_bytes = available_host_bytes(),
                              .saved_tables = key.saved_tables};
  return logs_.try_emplace(key, options, warn_).first->second;
}

Requests::Key Requests::key_of(const Config& config) {
  Key key = {.warmup_batches = config.integer("warmup_batches"),
             .batches = config.integer("warmup_batches") + config.integer("iters")};
  if (is_logged(config)) {
    key.log = &log_for(config);
    key.batch_size = batch_size_for(config, *key.log);
  } else {
    key.generator = generator_of(config);
  }
  return key;
}

const WorkloadShape& Requests::shape_for(const Config& config) {
  const Key key = key_of(config);
  return shape_.get(key, [&] {
    return key.generator ? shape_of(*key.generator, threads_of(config))
                         : key.log->shape(key.batch_size, key.batches);
  });
}

const Workload& Requests::workload(const Config& config) {
  const Key key = key_of(config);
  return workload_.get(key, [&] {
    const WorkloadShape& shape = shape_for(config);
    Workload workload = {.batches = key.generator ? generate(*key.generator, threads_of(config))
                                                  : key.log->cut(key.batch_size, key.batches),
                         .warmup_batches = key.warmup_batches};
    check_batches(workload.batches, shape.table_rows);
    Summariser summariser(shape, key.warmup_batches);
    for (const HostBatch& batch : workload.batches) summariser.add(batch);
    workload.summary = summariser.summary();
    return workload;
  });
}

BatchSource Requests::source(const Config& config) {
  const Key key = key_of(config);
  const WorkloadShape& shape = shape_for(config);
  BatchSource source = key.generator ? generated_source(*key.generator, shape, threads_of(config))
                                     : key.log->source(key.batch_size, shape);
  source.warmup_batches = key.warmup_batches;
  return source;
}

void Summariser::add(const HostBatch& batch) {
  hash_.add(batch);
  if (warmup_left_-- > 0) return;
  counts_.batches += 1;
  counts_.indices += std::ssize(batch.indices);
}

WorkloadSummary Summariser::summary() const {
  return {hash_.text(), counts_.batches, counts_.indices};
}

std::size_t host_bytes_of(const WorkloadShape& shape) {
  constexpr std::size_t kBytesPerBatch = sizeof(HostBatch) + 48;  // With malloc's own.
  return (shape.indices + shape.offsets) * sizeof(std::int64_t) + shape.batches * kBytesPerBatch;
}

}  // namespace embcache::bench
