#include "bench/suites/suite.h"

#include <algorithm>

#include "base/text.h"
#include "bench/suites/parameters.h"

namespace embcache::bench {

void refuse_unused(const Arguments& arguments, const std::vector<Job>& jobs,
                   std::initializer_list<std::string_view> names, std::string_view why) {
  for (const std::string_view name : names) {
    const auto uses_it = [&](const Job& job) { return job.result.config.has(name); };
    if (std::ranges::none_of(jobs, uses_it)) refuse_any(arguments, {name}, why);
  }
}

std::vector<Suite> all_suites() {
  return {cache_suite(), stages_suite(), sparse_ops_suite(), replay_suite()};
}

std::optional<Suite> suite_named(std::span<const std::string> words) {
  const auto is_same = [](const std::string& word, std::string_view part) {
    return replaced(word, '-', '_') == part;
  };
  for (const Suite& suite : all_suites()) {
    const std::vector<std::string_view> command = split(suite.command, ' ');
    if (std::ranges::equal(words.first(std::min(words.size(), command.size())), command, is_same)) {
      return suite;
    }
  }
  return std::nullopt;
}

}  // namespace embcache::bench
