// Parts of a report in words, for other tools and for pages.
#pragma once

#include <string>

#include "bench/results/result.h"

namespace embcache::bench {

// A list has commas.
std::string plain_text(const Value& value);

// Whose times these are, such as "NVIDIA H100 (cuda)".
std::string processor_of(const Context& context, const std::string& backend);

// The name and the back end, for tools that join results by name alone.
std::string series_name(const Result& result);

// Empty unless the result failed.
std::string failure_of(const Result& result);

}  // namespace embcache::bench
