#include "profiling/record/scope.h"

#ifdef EMBCACHE_HAS_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace embcache::profiling {
namespace {

thread_local const char* open_operation = nullptr;

}  // namespace

Scope::Scope(Recorder* recorder, const char* name, Recorder::Kind kind)
    : outer_operation_(open_operation) {
  if (recorder != nullptr) range_.emplace(*recorder, kind, name);
  if (kind == Recorder::Kind::kOperation) open_operation = name;
#ifdef EMBCACHE_HAS_NVTX
  nvtxRangePushA(name);
#endif
}

Scope::~Scope() {
#ifdef EMBCACHE_HAS_NVTX
  nvtxRangePop();
#endif
  open_operation = outer_operation_;
}

const char* Scope::current_operation() { return open_operation; }

}  // namespace embcache::profiling
