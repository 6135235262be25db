#pragma once

namespace embcache::bench {

const char* version();
const char* build_type();
const char* git_commit();  // Empty outside a checkout; ends in "-dirty" over uncommitted changes.

}  // namespace embcache::bench
