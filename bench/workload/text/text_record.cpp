#include "bench/workload/text/text_record.h"

#include <algorithm>

#include "base/text.h"

namespace embcache::bench {

bool TextRecord::cut(std::string_view text, Dialect dialect, bool has_more) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  cells_.clear();
  if (!rewritten_.empty()) rewritten_.clear();
  error_ = nullptr;
  lines_ = 1;
  // On any line, since files get joined.
  at_ = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  line_end_ = text.find('\n');
  do {
    if (cells_.size() == kMaxColumns) {
      error_ = "the line has more than a million columns";
      return true;
    }
    while (text[at_] == ' ') ++at_;
    if (text[at_] == '"') {
      const Quote quote = cut_quoted_cell(text, dialect, has_more);
      if (quote == Quote::kCell) continue;
      if (quote != Quote::kText) return quote == Quote::kMalformed;
    }
    std::string_view cell(text.data() + at_, line_end_ - at_);
    cell = cell.substr(0, cell.find(dialect.separator));
    at_ += cell.size();
    while (cell.ends_with(' ')) cell.remove_suffix(1);
    cells_.push_back(cell);
  } while (at_++ != line_end_);
  return true;
}

// For a cell, stops at the separator or the end of the line.
TextRecord::Quote TextRecord::cut_quoted_cell(std::string_view text, Dialect dialect,
                                              bool has_more) {
  // A bare quote must not make us hold the rest of the file.
  constexpr std::size_t kBareQuoteReach = 64 << 10;
  constexpr std::size_t kNone = std::string_view::npos;
  const std::string_view reach =
      dialect.has_bare_quotes ? text.substr(0, line_end_ + kBareQuoteReach) : text;
  const std::size_t start = at_ + 1;
  std::size_t close = reach.find('"', start);
  while (close != kNone && text[close + 1] == '"') close = reach.find('"', close + 2);
  if (close == kNone && has_more && reach.size() == text.size()) return Quote::kUnfinished;

  const std::size_t after = close != kNone ? text.find_first_not_of(' ', close + 1) : kNone;
  if (after == kNone || (text[after] != dialect.separator && text[after] != '\n')) {
    if (dialect.has_bare_quotes) return Quote::kText;
    error_ = after == kNone ? "a quote is never closed" : "text follows a closing quote";
    return Quote::kMalformed;
  }
  const std::string_view inside = text.substr(start, close - start);
  if (close > line_end_) {
    if (dialect.separator == '\t' && inside.find('\t', line_end_ - start) != kNone) {
      error_ = "a quote opens here and takes in the next lines' columns; remove or double it";
      return Quote::kMalformed;
    }
    lines_ += std::ranges::count(inside, '\n');
    line_end_ = text.find('\n', close);
  }
  at_ = after;
  cells_.push_back(trimmed(without_doubled_quotes(inside)));
  return Quote::kCell;
}

std::string_view TextRecord::without_doubled_quotes(std::string_view inside) {
  if (inside.find('"') == std::string_view::npos) return inside;
  std::string& cell = rewritten_.emplace_back();
  for (std::size_t at = 0; at < inside.size(); at += inside[at] == '"' ? 2 : 1) cell += inside[at];
  return cell;
}

}  // namespace embcache::bench
