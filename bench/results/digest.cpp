#include "bench/results/digest.h"

#include <fmt/core.h>
#include <zlib.h>

#include <vector>

#include "base/file.h"

namespace embcache::bench {
namespace {

class Digest {
 public:
  void add(std::string_view bytes) {
    const auto* data = reinterpret_cast<const Bytef*>(bytes.data());
    crc_ = crc32_z(crc_, data, bytes.size());
    adler_ = adler32_z(adler_, data, bytes.size());
  }

  std::string text() const { return fmt::format("{:08x}{:08x}", crc_, adler_); }

 private:
  uLong crc_ = 0;
  uLong adler_ = 1;
};

}  // namespace

std::string digest_of(std::string_view bytes) {
  Digest digest;
  if (!bytes.empty()) digest.add(bytes);
  return digest.text();
}

std::optional<std::string> digest_of_file(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return std::nullopt;
  const File in = File::open_to_read(file);
  Digest digest;
  std::vector<char> block(1 << 16);
  while (const std::int64_t count = in.read(std::as_writable_bytes(std::span(block)))) {
    if (count < 0) return std::nullopt;
    digest.add({block.data(), static_cast<std::size_t>(count)});
  }
  return digest.text();
}

}  // namespace embcache::bench
