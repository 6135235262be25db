#include "bench/suites/parameters.h"

#include "base/error.h"
#include "embcache/detail/parallel.h"

namespace embcache::bench {

Parameter seed_parameter() { return {"seed", Kind::kInteger, "42", "Seeds requests and weights"}; }

Parameter threads_parameter() {
  constexpr int kMaxThreads = 1024;
  return {"threads",
          Kind::kInteger,
          std::to_string(std::min(detail::cpu::thread_count({}), kMaxThreads)),
          "CPU threads",
          1,
          kMaxThreads};
}

Parameter repetitions_parameter() {
  return {"repetitions", Kind::kInteger, "10", "Timed passes over the same batches", 1, 1e6};
}

Parameter launch_gaps_parameter() {
  return {"launch_gaps", Kind::kSwitch, "", "Leave the host's launch gaps in a GPU's times"};
}

Parameter flush_parameter() {
  return {"flush_bytes",
          Kind::kBytes,
          "",
          "Overwritten before each batch (default: twice a GPU's L2, and 0 on the CPU)",
          0,
          0x1p40};
}

Parameter index_type_parameter(const char* fallback) {
  return {.name = "index_type",
          .kind = Kind::kChoice,
          .fallback = fallback,
          .help = "The type of the indices",
          .choices = {"int32", "int64"}};
}

Parameters concatenated(std::initializer_list<Parameters> lists) {
  Parameters all;
  for (const Parameters& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void refuse_any(const Arguments& arguments, std::initializer_list<std::string_view> names,
                std::string_view why) {
  for (const std::string_view name : names) {
    if (arguments.contains(name)) refuse("{} {}", flag_of(name), why);
  }
}

}  // namespace embcache::bench
