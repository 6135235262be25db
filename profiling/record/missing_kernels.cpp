#include "profiling/record/missing_kernels.h"

#include <algorithm>
#include <map>
#include <string>

namespace embcache::profiling {

std::int64_t count_missing_kernels(const Trace& trace, std::int64_t own_launches,
                                   std::string_view own_mark) {
  struct Launch {
    std::int64_t kernels = 0;
    std::int64_t graph = 0;
  };
  const auto id_in = [](const Event& event, const char* name) {
    const auto* id = find_field<std::int64_t>(event.args, name);
    return id != nullptr ? *id : 0;
  };
  std::map<std::int64_t, Launch> launches;
  std::int64_t own_kernels = 0;
  for (const Event& event : trace.events) {
    if (event.category == "kernel") {
      Launch& launch = launches[id_in(event, "correlation")];
      launch = {launch.kernels + 1, id_in(event, "graph id")};
      own_kernels += event.name.find(own_mark) != std::string::npos ? 1 : 0;
    } else if (event.category == "cuda_runtime" &&
               (event.name.starts_with("cudaLaunchKernel") || event.name == "cudaGraphLaunch")) {
      launches.try_emplace(id_in(event, "correlation"));
    }
  }
  std::map<std::int64_t, std::int64_t> kernels_in_graph = {{0, 1}};
  for (const auto& [correlation, launch] : launches) {
    if (launch.graph == 0) continue;
    kernels_in_graph[launch.graph] = std::max(kernels_in_graph[launch.graph], launch.kernels);
  }
  std::int64_t short_of_calls = 0;
  for (const auto& [correlation, launch] : launches) {
    short_of_calls += std::max<std::int64_t>(kernels_in_graph[launch.graph] - launch.kernels, 0);
  }
  // The two counts may be of the same kernels.
  return std::max(short_of_calls, own_launches - own_kernels);
}

}  // namespace embcache::profiling
