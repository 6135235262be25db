#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "bench/nightly/compare/comparison.h"

namespace embcache::bench::compare {

std::string_view name_of(Verdict verdict);

// The cause or the doubt, in a sentence; empty if there is nothing to say.
std::string explanation(const Finding& finding);

// These list the unchanged configurations only if asked to.
void write_table(const Comparison& comparison, bool lists_all, std::ostream& out);
void write_markdown(const Comparison& comparison, bool lists_all, std::ostream& out);

void write_json(const Comparison& comparison, std::ostream& out);

}  // namespace embcache::bench::compare
