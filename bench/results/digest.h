#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace embcache::bench {

// Sixteen hex digits that tell contents apart. They are stored in results, so they never change.
std::string digest_of(std::string_view bytes);

// Empty if the file cannot be read.
std::optional<std::string> digest_of_file(const std::filesystem::path& file);

}  // namespace embcache::bench
