#pragma once

#include <string>
#include <string_view>

namespace embcache::bench {

// A configuration's name as a file's: no folders, nothing that a shell or Windows objects to, and
// short enough for any file system. A hash of the name ends one that is cut short or is not ASCII,
// and with `needs_hash` one that another configuration would share.
std::string flat_name(std::string_view name, bool needs_hash = false);

struct TraceLabels {
  std::string name;  // The configuration's.
  std::string phase;
  std::string tbe_type;  // Empty where that is no placeholder.
  bool needs_hash = false;
};

// Fills in the labels and {ospid}. Throws UsageError for any other placeholder.
std::string expand_trace_url(const std::string& url, const TraceLabels& labels);

}  // namespace embcache::bench
