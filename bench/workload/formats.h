// The formats of request files. A new one is a file that defines its two functions, and a row here.
// One with a column for each table only finds the cells, and leaves the rest to store_columns().
#pragma once

#include <array>
#include <memory>
#include <string>

#include "bench/workload/sample_store.h"

namespace embcache::bench {

struct RequestFormat {
  const char* contents;  // As in "FILE holds tensors".
  bool has_columns;      // Its tables are picked by --columns, not by --tables.

  // By content, which head_of() gives. Asked only of regular files.
  bool (*recognises)(const std::string& path);

  // Checks the files and spools their samples; no file stays open. Throws UsageError.
  std::unique_ptr<SampleStore> (*open)(const LogOptions& options, const Warn& warn);
};

bool is_tensor_file(const std::string& path);
std::unique_ptr<SampleStore> open_tensor_store(const LogOptions& options, const Warn& warn);

std::unique_ptr<SampleStore> open_text_store(const LogOptions& options, const Warn& warn);

// A file has the first that recognises it. The last takes the rest, and pipes.
inline constexpr std::array kRequestFormats = {
    RequestFormat{"tensors", false, is_tensor_file, open_tensor_store},
    RequestFormat{"text", true, nullptr, open_text_store},
};

}  // namespace embcache::bench
