#include <stdexcept>

#include "profiling/record/device_tracer.h"

std::unique_ptr<embcache::profiling::DeviceTracer> embcache::profiling::open_cupti() {
  throw std::runtime_error("this build has no CUPTI");
}
