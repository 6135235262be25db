#include "bench/suites/step_choice.h"

#include "base/error.h"
#include "bench/suites/parameters.h"
#include "embcache/detail/dense_work.h"
#include "embcache/detail/row_format.h"

namespace embcache::bench {
namespace {

constexpr Names<Pooling, 2> kPoolings = {{{{"sum", Pooling::kSum}, {"mean", Pooling::kMean}}}};

std::optional<OptimizerOptions> settle_optimizer(Config& config, const WorkloadShape& shape) {
  const std::string name = config.text("optimizer");
  if (name != "rowwise_adagrad") config.erase("eps");
  if (name == "none") {
    config.erase("learning_rate");
    config.erase("stochastic_rounding");
    return std::nullopt;
  }
  if (detail::is_packed(kRowTypes[config.text("weights_precision")])) {
    refuse(
        "--optimizer {} cannot train --weights-precision {}, whose rows are for inference; use "
        "fp32, fp16 or bf16",
        name, config.text("weights_precision"));
  }
  OptimizerOptions options = {
      .rule = name == "sgd" ? UpdateRule::kSgd : UpdateRule::kRowwiseAdagrad,
      .learning_rate = static_cast<float>(config.real("learning_rate")),
      .stochastic_rounding = config.is_on("stochastic_rounding"),
      .seed = static_cast<std::uint64_t>(config.integer("seed")),
      .max_indices = shape.max_indices};
  if (config.has("eps")) options.eps = static_cast<float>(config.real("eps"));
  return options;
}

}  // namespace

WriteBack StepOptions::write_back() const {
  if (!optimizer) return WriteBack::kNever;
  return optimizer->stochastic_rounding ? WriteBack::kStochastic : WriteBack::kNearest;
}

Parameters step_parameters() {
  return {
      {.name = "output_dtype",
       .kind = Kind::kChoice,
       .fallback = "fp32",
       .help = "The type of the pooled output, and of its gradient",
       .choices = kDTypes.all()},
      {.name = "pooling",
       .kind = Kind::kChoice,
       .fallback = "sum",
       .help = "How a bag's rows are combined",
       .choices = kPoolings.all()},
      {"weighted", Kind::kSwitch, "false", "Multiply each index's row by a weight"},
      {.name = "optimizer",
       .kind = Kind::kChoice,
       .fallback = "none",
       .help = "Add a fused backward pass",
       .choices = {"none", "sgd", "rowwise_adagrad"}},
      {"learning_rate", Kind::kReal, "0.01", "The optimizer's", 0, 1e6},
      {"eps", Kind::kReal, "1e-8", "Adagrad's", 1e-30, 1e6},
      {"stochastic_rounding", Kind::kSwitch, "false", "For updates of 16-bit rows"},
      {"dense_mflop", Kind::kReal, "0", "Stand-in dense work after each lookup, in MFLOP", 0, 1e7},
      {"graph", Kind::kSwitch, "false", "Capture a step once as a CUDA graph, and replay it"}};
}

StepOptions settle_step(Config& config, const WorkloadShape& shape, const Machine& machine) {
  if (config.is_on("graph") && machine.gpu() == nullptr) {
    refuse("--graph replays a CUDA graph, so it needs a GPU; this run is on the CPU back end");
  }
  const double flop = config.real("dense_mflop") * 1e6;
  return {.optimizer = settle_optimizer(config, shape),
          .output_type = kDTypes[config.text("output_dtype")],
          .pooling = kPoolings[config.text("pooling")],
          .is_weighted = config.is_on("weighted"),
          .dense_pieces = flop > 0 ? std::max<std::int64_t>(detail::dense_pieces_for(flop), 1) : 0,
          .replays_graph = config.is_on("graph"),
          .is_int64 = is_int64(config),
          .max_indices = shape.max_indices,
          .max_samples = shape.max_samples,
          .seed = config.integer("seed")};
}

void check_step_flags(const Arguments& arguments, const std::vector<Job>& jobs) {
  refuse_unused(arguments, jobs, {"learning_rate", "stochastic_rounding"}, "needs --optimizer");
  refuse_unused(arguments, jobs, {"eps"}, "needs --optimizer rowwise_adagrad");
}

}  // namespace embcache::bench
