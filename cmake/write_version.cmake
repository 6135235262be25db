# Run on every build, so that results name the commit that made them.
# Takes SOURCE, VERSION, BUILD_TYPE and OUTPUT.
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=40 --exclude=*
                  WORKING_DIRECTORY "${SOURCE}" OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT [[
#include "bench/spec/version.h"
const char* embcache::bench::version() { return "@VERSION@"; }
const char* embcache::bench::git_commit() { return "@commit@"; }
const char* embcache::bench::build_type() { return "@BUILD_TYPE@"; }
]] @ONLY)
