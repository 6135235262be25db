#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/support/command.h"
#include "tests/support/targets.h"

namespace embcache::testing {

// For tests of a whole benchmark, on each back end.
class OnBackend : public OnTarget {
 protected:
  static std::string backend() { return device().backend == Backend::kCpu ? "cpu" : "cuda"; }

  // Expects every configuration to be verified.
  static Json run(const std::string& line, std::vector<std::string> more = {}) {
    more.insert(more.end(), {"--json", "-", "--backend", backend()});
    const Command command(line, more);
    EXPECT_EQ(command.status, 0) << command.log;
    Json results = command.results();
    for (const Json& result : results) {
      EXPECT_EQ(result["verified"], true) << result;
      EXPECT_EQ(result["backend"], backend());
    }
    return results;
  }

  // How often each name occurs among a category's events.
  static std::map<std::string, int> count_events(const Json& trace, const std::string& category) {
    std::map<std::string, int> counts;
    for (const Json& event : trace["traceEvents"]) {
      if (event.value("cat", "") == category) ++counts[event["name"]];
    }
    return counts;
  }

  // The kernels that each call of an operation launched.
  static std::vector<std::vector<Json>> kernels_under(const Json& trace, const std::string& name) {
    std::map<Json, std::vector<Json>> kernels;
    for (const Json& event : trace["traceEvents"]) {
      if (event.value("cat", "") == "kernel")
        kernels[event["args"].value("External id", Json())].push_back(event);
    }
    std::vector<std::vector<Json>> calls;
    for (const Json& event : trace["traceEvents"]) {
      if (event.value("cat", "") == "cpu_op" && event["name"] == name)
        calls.push_back(kernels[event["args"]["External id"]]);
    }
    return calls;
  }

  ScratchDir scratch_;
};

}  // namespace embcache::testing
