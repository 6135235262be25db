#include "bench/nightly/history/packed_report.h"

#include <zlib.h>

#include <bit>
#include <map>
#include <new>

#include "base/error.h"
#include "base/json.h"
#include "bench/results/digest.h"

namespace embcache::bench {
namespace {

constexpr int kDeepestReport = 64;
constexpr std::int64_t kBestDeflateRatio = 1032;

// NOLINTNEXTLINE(misc-no-recursion)
bool append_canonical(const Json& json, int depth, std::string& text) {
  if (depth > kDeepestReport) return false;
  const auto append_string = [&](std::string_view string) {
    text.append(std::to_string(string.size())).append("\"").append(string);
  };
  if (json.is_object()) {
    std::map<std::string_view, const Json*> sorted;
    for (auto item = json.begin(); item != json.end(); ++item) sorted[item.key()] = &*item;
    text += '{';
    for (const auto& [key, value] : sorted) {
      append_string(key);
      if (!append_canonical(*value, depth + 1, text)) return false;
    }
  } else if (json.is_array()) {
    text += '[';
    for (const Json& item : json) {
      if (!append_canonical(item, depth + 1, text)) return false;
    }
  } else if (json.is_number()) {
    text += std::to_string(std::bit_cast<std::uint64_t>(json.get<double>()));
  } else if (json.is_string()) {
    append_string(json.get_ref<const std::string&>());
  } else {
    text += json.is_null() ? 'n' : json.get<bool>() ? 't' : 'f';
  }
  text += ';';
  return true;
}

}  // namespace

PackedReport pack_report(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
               reinterpret_cast<const Bytef*>(text.data()), text.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  return {std::ssize(text), size < text.size() ? bytes.substr(0, size) : std::string(text)};
}

std::optional<std::string> unpack_report(const PackedReport& packed) {
  if (packed.size == std::ssize(packed.bytes)) return packed.bytes;
  if (packed.size < 0 || packed.size > kBestDeflateRatio * std::ssize(packed.bytes)) return {};
  std::string text(packed.size, '\0');
  uLongf size = text.size();
  const int status =
      uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
                 reinterpret_cast<const Bytef*>(packed.bytes.data()), packed.bytes.size());
  if (status != Z_OK || size != text.size()) return {};
  return text;
}

std::string run_digest(std::string_view text, std::string_view origin) {
  std::string canonical;
  if (!append_canonical(parse_json(text, origin), 0, canonical)) {
    refuse("{} is nested more than {} levels deep", origin, kDeepestReport);
  }
  return digest_of(canonical);
}

}  // namespace embcache::bench
