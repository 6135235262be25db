// A comparison for people: as a table, or as Markdown.
#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "bench/nightly/compare/writers.h"
#include "bench/results/aligned.h"

namespace embcache::bench::compare {
namespace {

std::string words_for(Verdict verdict) { return replaced(name_of(verdict), '_', ' '); }

bool is_compared_in_part(const Finding& finding) {
  return !finding.refusal.empty() && finding.verdict != Verdict::kNotCompared;
}

std::string tally_of(const Comparison& comparison) {
  std::vector<std::string> parts;
  for (int i = 0; i <= static_cast<int>(Verdict::kUnchanged); ++i) {
    const auto verdict = static_cast<Verdict>(i);
    const std::int64_t count = comparison.count(verdict);
    if (count == 0 && verdict != Verdict::kRegression) continue;
    const bool takes_s = verdict <= Verdict::kImprovement && count != 1;
    parts.push_back(fmt::format("{} {}{}", count, words_for(verdict), takes_s ? "s" : ""));
  }
  const auto in_part = std::ranges::count_if(comparison.findings, is_compared_in_part);
  return joined(parts) + (in_part > 0 ? fmt::format("; {} compared only in part", in_part) : "");
}

// The two runs, what else differs, and each reason for a refusal once.
std::vector<std::string> preamble_of(const Comparison& comparison) {
  std::vector<std::string> lines;
  for (const auto& [label, side] :
       {std::pair{"Old", &comparison.before}, {"New", &comparison.after}}) {
    const Context& context = side->context;
    const std::string& commit = context.git_commit;
    lines.push_back(fmt::format("{}: {}, {}, {}{}, on {}", label, side->path, context.date,
                                commit.empty() ? context.version : commit.substr(0, 12),
                                commit.ends_with("-dirty") ? "-dirty" : "",
                                context.gpu.value_or(context.cpu)));
  }
  if (!comparison.other_changes.empty())
    lines.push_back("Also changed: " + joined(comparison.other_changes));
  std::map<std::string, int> refusals;
  for (const Finding& finding : comparison.findings) {
    if (!is_compared_in_part(finding)) continue;
    ++refusals[(finding.time ? "Counters refused, " : "Times refused, ") + finding.refusal];
  }
  for (const auto& [reason, count] : refusals) {
    lines.push_back(fmt::format("{} (for {} of {})", reason, count, comparison.findings.size()));
  }
  return lines;
}

std::string rule_of(const Thresholds& thresholds) {
  return fmt::format(
      "Counters are compared exactly. A time must change by {:g}%, at a false discovery rate of "
      "{:g}.",
      100 * thresholds.min_effect, thresholds.false_discovery_rate);
}

bool is_listed(const Finding& finding, bool lists_all) {
  return lists_all || finding.verdict != Verdict::kUnchanged;
}

std::string why(const Finding& finding) {
  return finding.verdict == Verdict::kNotCompared ? finding.refusal : explanation(finding);
}

Cells figures_of(const Finding& finding) {
  Cells cells = {{"configuration", finding.name},
                 {"verdict", words_for(finding.verdict)},
                 {"old us", "-"},
                 {"new us", "-"},
                 {"change", "-"},
                 {"q", "-"},
                 {"counters", "-"}};
  if (const auto& time = finding.time) {
    cells[2].second = fmt::format("{:.1f}", time->medians.before_us);
    cells[3].second = fmt::format("{:.1f}", time->medians.after_us);
    cells[4].second = fmt::format("{:+.1f}%", 100 * time->medians.change());
    cells[5].second = fmt::format("{:.2g}", time->q_value);
  }
  if (finding.has_counters) cells[6].second = finding.counters.empty() ? "same" : "differ";
  return cells;
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return text;
}

std::string markdown_text(const std::string& text) {
  constexpr std::string_view kMarkup = "\\`*_[]<>|&~$@#";
  std::string escaped;
  for (const char letter : on_one_line(text)) {
    if (kMarkup.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string markdown_link(std::string_view label, const std::string& path) {
  std::string url;
  for (const char letter : path) {
    const auto code = static_cast<unsigned char>(letter);
    const bool is_plain =
        std::isalnum(code) != 0 || std::string_view("/._-").find(letter) != std::string_view::npos;
    url += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", code);
  }
  return path.empty() ? "" : fmt::format(" [{}]({})", label, url);
}

}  // namespace

void write_table(const Comparison& comparison, bool lists_all, std::ostream& out) {
  for (const std::string& line : preamble_of(comparison)) out << on_one_line(line) << '\n';
  std::vector<Cells> rows;
  std::string causes;
  for (const Finding& finding : comparison.findings) {
    if (!is_listed(finding, lists_all)) continue;
    const std::string name = on_one_line(finding.name);
    rows.push_back(figures_of(finding));
    rows.back()[0].second = name;
    if (why(finding).empty()) continue;
    causes +=
        fmt::format("{}: {}\n  {}\n", words_for(finding.verdict), name, on_one_line(why(finding)));
    for (const auto& [label, path] :
         {std::pair{"old", finding.traces.old_trace}, {"new", finding.traces.new_trace}}) {
      if (!path.empty()) causes += fmt::format("  {} trace: {}\n", label, on_one_line(path));
    }
  }
  if (!rows.empty()) out << '\n';
  write_aligned(std::move(rows), out);
  if (!causes.empty()) out << '\n' << causes;
  out << fmt::format("\n{}\n{}\n", rule_of(comparison.thresholds), tally_of(comparison));
}

void write_markdown(const Comparison& comparison, bool lists_all, std::ostream& out) {
  out << fmt::format("### {}\n\n", tally_of(comparison));
  for (const std::string& line : preamble_of(comparison))
    out << "- " << markdown_text(line) << '\n';
  bool is_first = true;
  for (const Finding& finding : comparison.findings) {
    if (!is_listed(finding, lists_all)) continue;
    const Cells cells = figures_of(finding);
    if (std::exchange(is_first, false)) {
      out << '\n';
      for (const auto& [heading, text] : cells) out << "| " << heading << ' ';
      out << "| why |\n|---|---|--:|--:|--:|--:|---|---|\n";
    }
    for (const auto& [heading, text] : cells) out << "| " << markdown_text(text) << ' ';
    out << fmt::format("| {}{}{} |\n", markdown_text(why(finding)),
                       markdown_link("old trace", finding.traces.old_trace),
                       markdown_link("new trace", finding.traces.new_trace));
  }
  out << fmt::format("\n{}\n", rule_of(comparison.thresholds));
}

}  // namespace embcache::bench::compare
