#include "bench/doctor/survey.h"

std::optional<embcache::bench::doctor::CudaSurvey> embcache::bench::doctor::survey_cuda() {
  return std::nullopt;
}
