#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace embcache {

// Heading and text. Rows may differ in their cells, and a column appears if any row has it.
using Cells = std::vector<std::pair<std::string, std::string>>;

// Under a line of headings. Every row starts with the same column, which is set to the left.
void write_aligned(std::vector<Cells> rows, std::ostream& out);

}  // namespace embcache
