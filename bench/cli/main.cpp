#include <iostream>
#include <string>
#include <vector>

#include "base/file.h"
#include "bench/cli/cli.h"

int main(int argc, char** argv) {
  embcache::reserve_standard_descriptors();
  const std::vector<std::string> words(argv + 1, argv + argc);
  return embcache::bench::run_cli(words, std::cout, std::cerr);
}
