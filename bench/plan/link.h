#pragma once

#include <string>

namespace embcache::bench::plan {

// From host memory to the GPU.
struct Link {
  std::string name;  // Empty for a plain figure.
  double gb_per_s = 0;
  bool is_from_file = false;  // `name` is the file's path.
};

// From a link's name, a figure in GB/s, or the path of a GPU bench's results. Throws UsageError.
Link link_from(const std::string& text);

}  // namespace embcache::bench::plan
