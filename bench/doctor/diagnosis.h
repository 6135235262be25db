#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/doctor/survey.h"

namespace embcache::bench::doctor {

enum class Status {
  kOk,
  kNote,     // Something is absent, and the rest works as it should.
  kProblem,  // This machine could do more, or be measured better.
};

struct Check {
  std::string name;
  Status status = Status::kOk;
  std::string found;
  std::string fix;  // Empty where there is nothing to do.
};

struct Diagnosis {
  std::vector<Check> checks;
  bool runs_on_gpu = false;  // With the default --backend and --device.
};

Diagnosis diagnose(const HostSurvey& host, const std::optional<CudaSurvey>& cuda);

}  // namespace embcache::bench::doctor
