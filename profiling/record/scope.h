#pragma once

#include <optional>

#include "profiling/record/recorder.h"

namespace embcache::profiling {

// A named part of a run, traced or not. It is always an NVTX range, which costs a few nanoseconds
// unless Nsight is attached, and with a recorder it is also a range of the same name in the trace.
class Scope {
 public:
  // `name` must outlive the scope.
  Scope(Recorder* recorder, const char* name, Recorder::Kind kind = Recorder::Kind::kOperation);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  // The innermost operation that is open on this thread, or null.
  static const char* current_operation();

 private:
  const char* outer_operation_;
  std::optional<Recorder::Range> range_;
};

}  // namespace embcache::profiling
