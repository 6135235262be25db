#include "bench/results/differences.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

namespace embcache::bench {
namespace {

constexpr std::array<std::string_view, 3> kCpuFields = {"cpu", "cpu_vectors"};
constexpr std::array<std::string_view, 3> kGpuFields = {"cpu", "gpu", "gpu_link"};
constexpr std::array<std::string_view, 3> kBuildFields = {"version", "git_commit", "build_type"};

bool is_among(const std::array<std::string_view, 3>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

Fields fields_of(const Context& context) {
  Fields fields = {{"version", context.version},
                   {"git_commit", context.git_commit},
                   {"cpu", context.cpu},
                   {"cpu_vectors", context.cpu_vectors},
                   {"gpu", context.gpu.value_or("none")}};
  fields.insert(fields.end(), context.details.begin(), context.details.end());
  return fields;
}

std::vector<std::string> context_differences(const Context& a, const Context& b,
                                             const std::function<bool(std::string_view)>& counts) {
  return field_differences(fields_of(a), fields_of(b), [&](std::string_view name, bool is_in_both) {
    return is_in_both && counts(name);
  });
}

}  // namespace

std::vector<std::string> hardware_differences(const Context& a, const Context& b, bool uses_gpu) {
  return context_differences(
      a, b, [&](std::string_view name) { return is_among(uses_gpu ? kGpuFields : kCpuFields, name); });
}

std::vector<std::string> build_differences(const Context& a, const Context& b) {
  return context_differences(a, b, [](std::string_view name) { return is_among(kBuildFields, name); });
}

std::vector<std::string> other_differences(const Context& a, const Context& b) {
  return context_differences(a, b, [](std::string_view name) {
    return name == "build_type" || !(is_among(kCpuFields, name) || is_among(kGpuFields, name) ||
                                     is_among(kBuildFields, name));
  });
}

std::vector<std::string> field_differences(
    const Fields& a, const Fields& b,
    const std::function<bool(std::string_view name, bool is_in_both)>& counts) {
  // As text, since a tool that rewrites a file may turn 1.0 into 1.
  std::map<std::string, std::array<std::optional<std::string>, 2>> values;
  for (const std::size_t side : {0, 1}) {
    for (const auto& [name, value] : side == 0 ? a : b) {
      values[name].at(side) = std::visit([](const auto& v) { return fmt::format("{}", v); }, value);
    }
  }
  std::vector<std::string> differences;
  for (const auto& [name, pair] : values) {
    if (pair[0] == pair[1] || !counts(name, pair[0] && pair[1])) continue;
    differences.push_back(fmt::format("{} ({} against {})", name, pair[0].value_or("none"),
                                      pair[1].value_or("none")));
  }
  return differences;
}

}  // namespace embcache::bench
