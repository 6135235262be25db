#include "bench/workload/file_order.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>

#include "base/text.h"

namespace embcache::bench {
namespace {

// By bytes, or as the locales do that pass over case and punctuation.
bool is_alphabetical(const std::string& first, const std::string& second) {
  const auto letters_of = [](const std::string& name) {
    std::string letters = lower_case(name);
    std::erase_if(letters, [](unsigned char letter) { return std::ispunct(letter) != 0; });
    return letters;
  };
  return first < second || letters_of(first) < letters_of(second);
}

// The name with a 0 for each number.
std::string family_of(const std::string& name) {
  std::string family;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !family.ends_with('0')) family += is_digit ? '0' : letter;
  }
  return family;
}

void sort_naturally(const std::vector<std::string*>& places) {
  std::vector<std::string> names;
  names.reserve(places.size());
  for (const std::string* place : places) names.push_back(*place);
  std::ranges::sort(names, [](const std::string& first, const std::string& second) {
    return strverscmp(first.c_str(), second.c_str()) < 0;
  });
  for (std::size_t i = 0; i < names.size(); ++i) *places[i] = names[i];
}

}  // namespace

std::vector<std::string> in_natural_order(std::vector<std::string> files) {
  for (auto begin = files.begin(); begin != files.end();) {
    auto end = begin + 1;
    while (end != files.end() && is_alphabetical(end[-1], *end)) ++end;
    // Names that differ in more than their numbers keep their places.
    std::map<std::string, std::vector<std::string*>> families;
    for (auto file = begin; file != end; ++file) families[family_of(*file)].push_back(&*file);
    for (const auto& [family, places] : families) sort_naturally(places);
    begin = end;
  }
  return files;
}

}  // namespace embcache::bench
