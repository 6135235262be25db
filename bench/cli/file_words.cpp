#include "bench/cli/file_words.h"

#include <algorithm>

#include "base/output.h"
#include "bench/cli/arguments.h"
#include "bench/cli/outputs.h"
#include "bench/cli/runner.h"

namespace embcache::bench {

FileWords read_file_words(const std::string& command, const Parameters& parameters,
                          std::span<const std::string> words, std::ostream& log) {
  std::vector<std::string> spelled(words.begin(), words.end());
  std::ranges::replace(spelled, std::string("-o"), std::string("--output"));
  const auto [files, arguments] = parse_files_and_flags(command, parameters, spelled);
  warn_of_repeats(arguments, "", warn_on(log));
  return {files, single_values(parameters, arguments)};
}

Output named_output(const FileWords& words, const std::string& flag, FileKind kind,
                    std::ostream& out) {
  Outputs outputs;
  for (const std::string& file : words.files) outputs.protect(file, "an input");
  if (words.flags.has("db")) outputs.protect(words.flags.text("db"), "the history");
  Output output = outputs.claim(output_in(words.flags, flag, out, kind), "the output");
  output.check();
  return output;
}

}  // namespace embcache::bench
