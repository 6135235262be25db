#include "bench/cli/suite_file.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "bench/cli/arguments.h"

namespace embcache::bench {
namespace {

void allow_only(const JsonNode& node, const std::vector<std::string>& keys) {
  for (const auto& [key, member] : node.members()) {
    if (std::ranges::count(keys, key) == 0) member.reject("is unknown; give " + joined(keys));
  }
}

// As it would be typed. A list of lists, as --input-dims takes, stays JSON.
std::string typed_value(const JsonNode& value) {
  if (value.json().is_string()) return value.text();
  if (value.json().is_object()) value.reject("must be a number, text, true, false or a list");
  if (!value.json().is_array()) return value.json().dump();
  std::vector<std::string> parts;
  for (const JsonNode& item : value.items()) {
    if (item.json().is_array()) return value.json().dump();
    parts.push_back(item.json().is_string() ? item.text() : item.json().dump());
  }
  return joined(parts, ",");
}

std::vector<std::string> flag_words(const JsonNode& flags, const Suite& suite,
                                    const std::filesystem::path& folder) {
  std::vector<std::string> words;
  for (const auto& [key, value] : flags.members()) {
    const std::string name = replaced(key.starts_with("--") ? key.substr(2) : key, '-', '_');
    const Parameters of_the_run = run_parameters(cache_suite());
    if (std::ranges::count(of_the_run, name, &Parameter::name) > 0 &&
        std::ranges::count(suite.parameters, name, &Parameter::name) == 0) {
      value.reject(fmt::format("is for the whole run; give {} on the command line", flag_of(name)));
    }
    if (name != "requests") {
      words.push_back(flag_of(name) + "=" + typed_value(value));
      continue;
    }
    for (const JsonNode& file : value.json().is_array() ? value.items() : std::vector{value}) {
      words.push_back("--requests=" + (folder / file.text()).string());
    }
  }
  return words;
}

SweepRequest sweep_in(const JsonNode& node, const std::string& path) {
  allow_only(node, {"name", "command", "flags"});
  std::string name = node.at("name").text();
  const auto is_unfit = [](unsigned char letter) {
    return letter == '/' || std::iscntrl(letter) != 0;
  };
  if (name.empty() || std::ranges::any_of(name, is_unfit)) {
    node.at("name").reject("must be one line of text, without a slash");
  }
  const std::vector<std::string_view> command = split(node.at("command").text(), ' ');
  const std::optional<Suite> suite =
      suite_named(std::vector<std::string>(command.begin(), command.end()));
  if (!suite || split(suite->command, ' ').size() != command.size()) {
    std::vector<std::string> commands;
    for (const Suite& known : all_suites()) commands.push_back(known.command);
    node.at("command").reject(
        fmt::format("must be one of {}; its flags go in \"flags\"", joined(commands)));
  }
  std::vector<std::string> words;
  if (const auto flags = node.find("flags")) {
    words = flag_words(*flags, *suite, std::filesystem::path(path).parent_path());
  }
  try {
    return {*suite, parse_arguments(suite->command, suite->parameters, words), name};
  } catch (const UsageError& error) {
    refuse("{}: sweep {}: {}", path, in_quotes(name), error.what());
  }
}

}  // namespace

std::vector<SweepRequest> read_suite_file(const std::string& path) {
  const Json json = parse_json(read_json_text(path), path);
  const JsonNode top(json, path);
  const JsonNode list = top.at("sweeps");
  allow_only(top, {"sweeps"});
  std::vector<SweepRequest> sweeps;
  std::set<std::string> names;
  for (const JsonNode& node : list.items()) {
    const std::string& name = sweeps.emplace_back(sweep_in(node, path)).name;
    if (!names.insert(name).second) node.reject("repeats the name " + in_quotes(name));
  }
  if (sweeps.empty()) list.reject("is empty");
  return sweeps;
}

}  // namespace embcache::bench
