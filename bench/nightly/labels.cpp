#include "bench/nightly/labels.h"

#include <fmt/ranges.h>

namespace embcache::bench {

std::string plain_text(const Value& value) {
  return std::visit(
      []<typename T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
          return fmt::format("{}", held);
        } else {
          return fmt::format("{}", fmt::join(held, ","));
        }
      },
      value);
}

std::string processor_of(const Context& context, const std::string& backend) {
  if (backend != "cpu") return fmt::format("{} ({})", context.gpu.value_or("A GPU"), backend);
  return fmt::format("{}{}{} (cpu)", context.cpu, context.cpu_vectors.empty() ? "" : " with ",
                     context.cpu_vectors);
}

std::string series_name(const Result& result) { return result.name + "/backend:" + result.backend; }

std::string failure_of(const Result& result) {
  return result.error.empty() && result.verified == false ? "its output was wrong" : result.error;
}

}  // namespace embcache::bench
