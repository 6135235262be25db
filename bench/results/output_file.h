#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string_view>

namespace embcache::bench {

// Absolute, and without symbolic links as far as it exists.
std::filesystem::path resolved_path(const std::filesystem::path& path);

// Makes the file's folder, and throws UsageError naming `flag` if the file could not be written.
void prepare_output(std::string_view flag, const std::filesystem::path& path);

// Writes under a temporary name and renames, so a reader sees the old file or the whole new one.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);

}  // namespace embcache::bench
