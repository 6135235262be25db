#include "bench/sweep/sweep.h"

#include <fmt/ranges.h>

#include <utility>

#include "base/error.h"

namespace embcache::bench {

void check_sweep_size(std::size_t configurations) {
  if (configurations > kMaxConfigurations) {
    refuse("the sweep has more than {} configurations; shorten a list or a range",
           kMaxConfigurations);
  }
}

Sweep::Sweep(const Parameters& parameters, const Arguments& arguments) : configs_(1) {
  for (const Parameter& parameter : parameters) {
    const std::vector<Value> values = values_of(parameter, arguments);
    if (values.empty()) continue;
    if (values.size() > 1) swept_.push_back(parameter.name);
    check_sweep_size(configs_.size() * values.size());
    for (const Config& config : std::exchange(configs_, {})) {
      for (const Value& value : values) configs_.emplace_back(config).set(parameter.name, value);
    }
  }
}

std::string Sweep::name_suffix(const Config& config) const {
  std::string suffix;
  for (const std::string& name : swept_) {
    if (config.has(name)) suffix += name_part(config, name);
  }
  return suffix;
}

std::string name_part(const Config& config, std::string_view name) {
  return std::visit([&](const auto& value) { return fmt::format("/{}:{}", name, value); },
                    config.at(name));
}

}  // namespace embcache::bench
