#include "bench/results/digest.h"

#include <fmt/core.h>
#include <zlib.h>

#include <fstream>
#include <vector>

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
  std::ifstream in(file, std::ios::binary);
  Digest digest;
  std::vector<char> block(1 << 16);
  while (in.read(block.data(), std::ssize(block)).gcount() > 0) {
    digest.add({block.data(), static_cast<std::size_t>(in.gcount())});
  }
  return in.eof() ? std::optional(digest.text()) : std::nullopt;
}

}  // namespace embcache::bench
