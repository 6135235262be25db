#include "bench/results/trace_path.h"

#include <fmt/args.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "embcache/detail/arithmetic.h"

namespace embcache::bench {

std::string flat_name(std::string_view name, bool needs_hash) {
  constexpr std::size_t kLongest = 200;
  std::string flat;
  std::uint64_t hash = 0;
  for (const char letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_safe = std::isalnum(code) != 0 || letter == '.' || letter == '-';
    flat += is_safe ? letter : letter == ':' ? '-' : '_';
    needs_hash |= code > 0x7F;
    hash = detail::mix(hash + code);
  }
  if (!needs_hash && flat.size() <= kLongest) return flat;
  return fmt::format("{}_{:016x}", flat.substr(0, kLongest), hash);
}

std::string expand_trace_url(const std::string& url, const TraceLabels& labels) {
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  values.push_back(fmt::arg("name", flat_name(labels.name, labels.needs_hash)));
  values.push_back(fmt::arg("phase", labels.phase));
  values.push_back(fmt::arg("ospid", getpid()));
  if (!labels.tbe_type.empty()) values.push_back(fmt::arg("tbe_type", labels.tbe_type));
  try {
    return fmt::vformat(url, values);
  } catch (const fmt::format_error&) {
    refuse("--trace-url: {} may hold only {}{{name}}, {{phase}} and {{ospid}}", in_quotes(url),
           labels.tbe_type.empty() ? "" : "{tbe_type}, ");
  }
}

}  // namespace embcache::bench
