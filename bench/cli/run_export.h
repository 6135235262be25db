// embcache export. `words` are those after "export".
#pragma once

#include <ostream>
#include <span>
#include <string>

namespace embcache::bench {

void run_export(std::span<const std::string> words, std::ostream& out, std::ostream& log);

std::string export_help(std::span<const std::string> words);

std::string export_overview();

}  // namespace embcache::bench
