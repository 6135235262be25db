#include "bench/workload/text/text_table.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace embcache::bench {
namespace {

// Up to the last cell that is not empty.
std::size_t filled_width(const std::vector<std::string_view>& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace

TextTable::TextTable(std::string path, const ExpectedTable& expected)
    : path_(std::move(path)), input_(path_), has_header_(expected.has_header) {
  constexpr std::size_t kOpeningBytes = 256 << 10;
  read_more(kOpeningBytes);
  const TableLayout layout = layout_of(unread(), expected);
  dialect_.separator = layout.separator;
  has_title_ = layout.has_title;
  next_line_ += std::ranges::count(unread().substr(0, layout.start), '\n');
  at_ = layout.start;
}

// Until that many bytes more are in, and a line more has ended.
void TextTable::read_more(std::size_t bytes) {
  text_.erase(0, at_);
  lines_end_ -= std::exchange(at_, 0);
  const std::size_t old_end = lines_end_;
  const std::size_t wanted = std::min(text_.size() + bytes, kMaxRecordBytes);
  while (has_more_ && (text_.size() < wanted || lines_end_ == old_end)) {
    const std::size_t old_size = text_.size();
    if (old_size > kMaxRecordBytes) {
      line_ = next_line_;
      refuse_line(fmt::format("{} within the {} that a row may have",
                              old_end > 0 ? "a quote is not closed" : "the line does not end",
                              byte_size(kMaxRecordBytes)));
    }
    try {
      has_more_ = input_.append_to(text_);
    } catch (const UsageError& error) {
      line_ = next_line_ + std::ranges::count(text_, '\n');
      refuse_line(error.what());
    }
    const std::size_t last = std::string_view(text_).substr(old_size).rfind('\n');
    if (last != std::string_view::npos) lines_end_ = old_size + last + 1;
  }
}

bool TextTable::cut_record() {
  // Doubling keeps the cost of cutting a long record again linear.
  while (unread().empty() || !record_.cut(unread(), dialect_, has_more_)) {
    if (!has_more_) return false;
    read_more(unread().size());
  }
  line_ = next_line_;
  if (record_.error() != nullptr) refuse_line(record_.error());
  next_line_ += record_.lines();
  at_ += record_.bytes();
  return true;
}

bool TextTable::next() {
  for (empty_rows_above_ = 0; cut_record();) {
    if (filled_width(cells()) > 0) {
      check_width();
      return true;
    }
    if (cells().size() > 1 || width_ == 1) ++empty_rows_above_;
  }
  return false;
}

void TextTable::check_width() {
  const std::size_t width = cells().size();
  if (++rows_ == 1) {
    width_ = width;
    dialect_.has_bare_quotes = dialect_.separator == '\t' && width > 1;
    if (has_header_) header_width_ = width;
    named_width_ = filled_width(cells());
  }
  // Some programs end the header with a separator and not the rows, or the reverse.
  if (rows_ == 2 && has_header_ && width >= named_width_) width_ = width;
  const bool overflows = width > header_width_ && filled_width(cells()) > header_width_;
  if (width == width_ && !overflows) return;
  const bool has_open_list = std::ranges::any_of(
      cells(), [](std::string_view cell) { return cell.starts_with('[') && !cell.ends_with(']'); });
  refuse_line(fmt::format("there are {} columns here, but {} {}{}", width,
                          overflows ? header_width_ : width_,
                          overflows ? "in the header" : "in the lines above",
                          has_open_list ? "; a list with commas needs quotes" : ""));
}

void TextTable::refuse_line(std::string_view cause) const {
  refuse("{}:{}: {}", path_, line_, cause);
}

}  // namespace embcache::bench
