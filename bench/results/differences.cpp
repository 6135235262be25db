#include "bench/results/differences.h"

#include <fmt/ranges.h>

#include <array>
#include <map>
#include <set>

namespace embcache::bench {
namespace {

using FieldNames = std::set<std::string_view>;

const FieldNames kCpuFields = {"cpu", "cpu_vectors"};
const FieldNames kGpuFields = {"cpu", "gpu", "gpu_link"};
const FieldNames kBuildFields = {"version", "git_commit", "program_hash", "build_type"};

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
  return context_differences(a, b, [&](std::string_view name) {
    return (uses_gpu ? kGpuFields : kCpuFields).contains(name);
  });
}

std::vector<std::string> build_differences(const Context& a, const Context& b) {
  return context_differences(a, b,
                             [](std::string_view name) { return kBuildFields.contains(name); });
}

std::vector<std::string> other_differences(const Context& a, const Context& b) {
  return context_differences(a, b, [](std::string_view name) {
    return name == "build_type" ||
           !(kCpuFields.contains(name) || kGpuFields.contains(name) || kBuildFields.contains(name));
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
