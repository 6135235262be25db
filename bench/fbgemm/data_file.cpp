#include "bench/fbgemm/data_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bench/workload/tensors/saved_batch.h"
#include "bench/workload/tensors/tensor_file.h"

namespace embcache::bench::fbgemm {
namespace {

constexpr const char* kOtherBatchesHint = "'embcache bench cache --requests' takes any batches";

std::int64_t indices_of_table(const tensors::SavedBatch& batch, std::int64_t table) {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  batch.read_starts(table * batch.samples(), {&begin, 1});
  batch.read_starts((table + 1) * batch.samples(), {&end, 1});
  return end - begin;
}

}  // namespace

DataFile::DataFile(const Flags& flags) : flags_(flags), path_(flags.text("requests_data_file")) {
  const std::int64_t samples = flags.integer("batch_size");
  std::int64_t indices = 0;
  tensors::read_tensor_files({path_}, {}, [&](const tensors::SavedTensors& saved) {
    if (saved_tables_ > 0) refuse("it holds several batches; {}", kOtherBatchesHint);
    states_tables_ = tensors::stated_tables(saved).has_value();
    const std::int64_t bags = tensors::bags_in(saved);
    if (!states_tables_ && (bags <= 0 || bags % samples != 0)) {
      refuse("its {} bags do not make tables of --batch-size {}", bags, samples);
    }
    const tensors::SavedBatch batch(saved, states_tables_ ? 0 : bags / samples);
    if (batch.samples() != samples) {
      refuse("it has {} samples, not --batch-size {}; {}", batch.samples(), samples,
             kOtherBatchesHint);
    }
    saved_tables_ = batch.tables();
    for (const std::int64_t table :
         tensors::picked_tables(flags.has("tables") ? flags.text("tables") : "", saved_tables_)) {
      picked_tables_ += 1;
      indices += indices_of_table(batch, table);
    }
  });
  if (indices == 0) refuse("{}: there are no ids in the tables to be run", path_);
  flags.warn_if_given({"alpha", "reuse"}, "the requests come from --requests-data-file");
  // FBGEMM stops here, since its bandwidth comes from the flag. Ours comes from the indices.
  const bool is_all_uvm =
      flags.has("uvm_tables") && flags.at("uvm_tables") == flags.at("num_tables");
  for (const std::string_view name : {"bag_size", "uvm_bag_size"}) {
    if (!flags.has(name) || (is_all_uvm && name == "bag_size")) continue;
    if (flags.integer(name) == indices / samples) continue;
    flags.warn(fmt::format("{} {} only labels the lines; FBGEMM would need {} for this file",
                           flag_of(name), flags.integer(name), indices / samples));
  }
}

void DataFile::check_tables(std::int64_t tables) const {
  if (tables != picked_tables_) {
    refuse("{} gives {} tables, but a phase has {}; match it with --tables or with {}", path_,
           picked_tables_, tables,
           flags_.has("uvm_tables") ? "both --uvm-tables and the rest of --num-tables"
                                    : "--num-tables");
  }
}

void DataFile::set_requests(std::size_t groups, NativeLine& line) const {
  line.set("requests", path_, "requests_data_file");
  if (!states_tables_) line.set("num_tables", saved_tables_);
  if (flags_.has("tables") || groups > 1) {
    const std::string tables =
        flags_.has("tables") ? flags_.text("tables") : fmt::format("0-{}", saved_tables_ - 1);
    line.set("tables", joined(std::vector(groups, tables), ","));
  }
  // Enough for either kind of warm-up; --iters ends the run.
  const std::int64_t iters = flags_.integer("iters");
  line.set("epochs", iters + std::max(iters, flags_.integer("warmup_runs") + 1), "iters")
      .set("table_rows", std::to_string(flags_.integer("num_embeddings")), "num_embeddings");
}

}  // namespace embcache::bench::fbgemm
