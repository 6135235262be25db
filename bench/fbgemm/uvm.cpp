// `uvm` and `nbit-uvm`: the UVM tables, the tables in HBM, and then both together.
#include "base/error.h"
#include "bench/fbgemm/figures.h"
#include "bench/fbgemm/subcommand.h"

namespace embcache::bench::fbgemm {
namespace {

// The first --uvm-tables tables, and the rest.
struct Split {
  Split(const Flags& flags, Module module)
      : flags(flags),
        is_nbit(module == Module::kInference),
        uvm{flags.integer("uvm_tables"), uvm_placement(flags), flags.is_on("use_cache"),
            is_nbit ? "uvm_num_embeddings" : "num_embeddings", "uvm_bag_size"},
        hbm{flags.integer("num_tables") - uvm.count, "device"} {}

  // "UVM Forward, <shape>, W: False, BW: ...", or the same in the inference script's words.
  std::string line(const char* where, const std::string& shape, const Volume& volume,
                   double us) const {
    return fmt::format("{} {}, {}, W: {}, {}{}", where,
                       is_nbit ? "NBit Forward, " + row_type(flags) : "Forward", shape,
                       python_bool(flags.is_on("weighted")), scraped(volume.forward_bytes(), us),
                       is_nbit ? fmt::format(", Time: {:.0f}us", us) : "");
  }

  Flags flags;
  bool is_nbit;
  TableGroup uvm;
  TableGroup hbm;
};

Lines uvm_lines(const Split& split, const Result& result) {
  const Flags& flags = split.flags;
  const Volume volume(flags, {split.uvm}, result);
  // FBGEMM fakes the slots there, and so times no prefetch.
  const double us =
      flags.is_on("no_conflict_misses") ? stage_us(result, "lookup") : result.time->median();
  const std::string shape = shape_text(flags, split.uvm, volume, split.is_nbit ? "E_uvm" : "E");
  Lines lines = {split.line("UVM", shape, volume, us)};
  if (!split.is_nbit) {
    lines.push_back(fmt::format("|{}|{}| {:.2f}|", split.uvm.count, flags.integer("embedding_dim"),
                                giga_per_second(volume.forward_bytes(), us)));
  }
  return lines;
}

Lines hbm_lines(const Split& split, const Result& result) {
  const Volume volume(split.flags, {split.hbm}, result);
  return {
      split.line("GPU", shape_text(split.flags, split.hbm, volume), volume, result.time->median())};
}

Lines mixed_lines(const Split& split, const Result& result) {
  const Flags& flags = split.flags;
  const Volume volume(flags, {split.uvm, split.hbm}, result);
  const std::string rows = split.is_nbit
                               ? fmt::format("E_GPU: {}, E_UVM: {}", flags.integer(split.hbm.rows),
                                             flags.integer(split.uvm.rows))
                               : fmt::format("E: {}", flags.integer(split.hbm.rows));
  const std::string shape = fmt::format(
      "B: {}, {}, T_GPU: {}, T_UVM: {}, D: {}, L_GPU: {}, L_UVM: {}", flags.integer("batch_size"),
      rows, split.hbm.count, split.uvm.count, volume.mean_dim, flags.integer(split.hbm.bag_size),
      flags.integer(split.uvm.bag_size));
  return {split.line("Mixed", shape, volume, result.time->median())};
}

Lines warm_mixed_lines(const Split& split, const Result& result) {
  const Volume volume(split.flags, {split.uvm, split.hbm}, result);
  return {forward_lxu_line(split.flags, volume, result, /*prefetch_rate=*/"")};
}

void check_split(const Split& split) {
  const Flags& flags = split.flags;
  if (split.hbm.count < 0) {
    refuse("--uvm-tables {} is more than --num-tables {}", split.uvm.count,
           flags.integer("num_tables"));
  }
  if (flags.is_on("no_conflict_misses") && flags.is_on("all_conflict_misses")) {
    refuse("--no-conflict-misses cannot go with --all-conflict-misses");
  }
  for (const char* name : {"no_conflict_misses", "all_conflict_misses"}) {
    if (flags.is_on(name) && !split.uvm.is_cached) refuse("{} needs --use-cache", flag_of(name));
  }

  flags.warn_if_given({"stoc"}, "this command updates no weights");
  const std::initializer_list<std::string_view> cache = {"cache_algorithm", "cache_load_factor"};
  if (!split.uvm.is_cached) flags.warn_if_given(cache, "there is no cache without --use-cache");
  if (split.hbm.count > 0) return;
  flags.warn_if_given({"bag_size"}, "every table is a UVM table, and takes --uvm-bag-size");
  if (split.is_nbit) {
    flags.warn_if_given({"num_embeddings"},
                        "every table is a UVM table, and takes --uvm-num-embeddings");
  }
  if (flags.is_on("all_conflict_misses")) flags.warn_if_given(cache, "every lookup misses");
}

NativeLine uvm_line(const Split& split, const TbeLines& lines) {
  TableGroup tables = split.uvm;
  if (split.flags.is_on("all_conflict_misses")) tables.is_cached = false;
  NativeLine line = lines.over({tables});
  if (!split.flags.has("requests_data_file")) line.set("num_tables", tables.count, "uvm_tables");
  if (split.flags.is_on("no_conflict_misses")) line.set("miss_rate", 0.0, "no_conflict_misses");
  return line;
}

template <Module kModule>
Translation translate_uvm(const Flags& flags) {
  const Split split(flags, kModule);
  check_split(split);
  const TbeLines lines(flags, kModule);
  std::vector<Phase> phases = {{"fwd", uvm_line(split, lines), std::bind_front(uvm_lines, split)}};
  if (split.hbm.count == 0) return {phases};

  NativeLine mixed = lines.over({split.uvm, split.hbm});
  phases.push_back({"gpu_fwd", lines.over({split.hbm}), std::bind_front(hbm_lines, split)});
  phases.push_back({"mixed_fwd", mixed, std::bind_front(mixed_lines, split)});
  if (split.is_nbit) {
    phases.push_back({"prefetch", mixed.set("warmup_batches", flags.at("iters"), "iters"),
                      std::bind_front(warm_mixed_lines, split)});
  }
  return {phases};
}

Parameters split_parameters() {
  return {{"uvm_tables", Kind::kInteger, "1", "UVM tables, which come first", 1, 1 << 20},
          {"uvm_bag_size", Kind::kInteger, "1", "Indices per bag of a UVM table", 1, kMaxIndices},
          {"use_cache", Kind::kSwitch, "", "Put a cache in front of the UVM tables"}};
}

}  // namespace

Subcommand uvm() {
  return {
      "uvm", "Look up UVM tables, tables in HBM, and both together",
      concatenated(
          {tbe_parameters(Module::kTraining, /*reuse=*/"0.0"),
           split_parameters(),
           {output_dtype_parameter("fp32"),
            enforce_hbm_parameter(),
            {"no_conflict_misses", Kind::kSwitch, "", "Time the UVM tables when all lookups hit"},
            {"all_conflict_misses", Kind::kSwitch, "", "Time them when all lookups miss"}}}),
      translate_uvm<Module::kTraining>, "--num-tables 4 --uvm-tables 2"};
}

Subcommand nbit_uvm() {
  return {"nbit-uvm", "Look up quantised UVM tables, tables in HBM, and both together",
          concatenated({tbe_parameters(Module::kInference),
                        split_parameters(),
                        {{"uvm_num_embeddings", Kind::kInteger, "100000", "Rows per UVM table", 1,
                          kMaxInferenceRows}}}),
          translate_uvm<Module::kInference>, "--num-tables 4 --uvm-tables 2 --use-cache"};
}

}  // namespace embcache::bench::fbgemm
