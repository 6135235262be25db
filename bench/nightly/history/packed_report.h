// A result file as a history keeps it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace embcache::bench {

// As in an SQLite archive, so that the sqlite3 shell's sqlar_uncompress() unpacks it: zlib's
// format, or the text itself where that is no longer.
struct PackedReport {
  std::int64_t size = 0;
  std::string bytes;
};

PackedReport pack_report(std::string_view text);

// Empty if it is damaged.
std::optional<std::string> unpack_report(const PackedReport& packed);

// Tells runs apart by content, whatever the layout, the order of keys and the spelling of numbers.
// Histories hold it, so it never changes.
std::string run_digest(std::string_view text, std::string_view origin);

}  // namespace embcache::bench
