#include "bench/suites/presets.h"

#include "base/text.h"

namespace embcache::bench {
namespace {

struct Preset {
  std::string name;
  Fields values;  // A list is per table, and repeats to cover any number of them.
};

std::vector<Preset> all_presets() {
  using I = std::int64_t;
  using List = std::vector<std::string>;
  return {{"fbgemm",
           {{"num_tables", I{32}},
            {"num_embeddings", I{100'000}},
            {"bag_size", I{20}},
            {"batch_size", I{512}},
            {"distribution", std::string("uniform")},
            {"reuse", 0.1}}},
          {"fbgemm_ci",
           {{"num_tables", I{1}},
            {"num_embeddings", I{10'000'000}},
            {"bag_size", I{55}},
            {"batch_size", I{13'107}},
            {"alpha", 1.15},
            {"warmup_batches", I{50}},
            {"iters", I{100}},
            {"embedding_dim", I{256}},
            {"weights_precision", std::string("fp16")}}},
          {"meta",
           {{"num_tables", I{8}},
            {"table_rows",
             List{"1500000", "350000", "150000", "150000", "74000", "36000", "14000", "270"}},
            {"table_bag_sizes", List{"3", "2", "18", "9", "5", "13", "5", "11"}},
            {"batch_size", I{65'536}},
            {"alpha", 0.8},
            {"iters", I{16}}}}};
}

bool is_overridden(const std::string& name, const Arguments& given) {
  return given.contains(name) || (name == "table_rows" && given.contains("num_embeddings")) ||
         (name == "table_bag_sizes" && given.contains("bag_size")) ||
         (name == "distribution" && (given.contains("alpha") || given.contains("drift")));
}

}  // namespace

Parameter preset_parameter() {
  Parameter parameter = {"preset", Kind::kChoice, "",
                         "Generated: a named workload, which other flags override"};
  for (const Preset& preset : all_presets()) parameter.choices.push_back(preset.name);
  return parameter;
}

void apply_preset(const Arguments& given, Config& config) {
  if (!config.has("preset")) return;
  const std::vector<Preset> presets = all_presets();
  for (const auto& [name, value] :
       std::ranges::find(presets, config.text("preset"), &Preset::name)->values) {
    // Not every command has rows.
    const bool is_of_rows = name == "embedding_dim" || name == "weights_precision";
    if (is_overridden(name, given) || (is_of_rows && !config.has(name))) continue;
    const auto* list = std::get_if<std::vector<std::string>>(&value);
    if (list == nullptr) {
      config.set(name, value);
      continue;
    }
    std::vector<std::string> items(config.integer("num_tables"));
    for (std::size_t t = 0; t < items.size(); ++t) items[t] = (*list)[t % list->size()];
    config.set(name, joined(items, ","));
  }
}

}  // namespace embcache::bench
