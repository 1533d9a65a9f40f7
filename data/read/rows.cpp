#include "weft/data/read/rows.h"

#include "weft/data/limits.h"
#include "weft/support/decoded_stream.h"
#include "weft/support/fail.h"

namespace weft {

std::string RowOrigin::place(u64 line) const { return fmt::format("{} {} {}", name, unit, line); }

u32 RowOrigin::index_of(std::string_view column, std::string_view wanted_by) const {
  if (const auto index = columns.find(column)) return *index;
  const char* advice = "";
  if (!has_header && !is_sparse) advice = ". If its first line names them, give --header";
  if (has_header && is_positional_name(column)) advice = ". If it has no header, give --no-header";
  if (columns.all().size() == 1) advice = ". If it should have more, give --separator";
  fail(ErrorCode::bad_input, "{} has no column {}, which {}. Its columns are: {}{}", name,
       shown(column), wanted_by, listed(columns.all()), advice);
}

bool ColumnChoice::takes(const std::string& name, FrameColumn::Role role) {
  using enum FrameColumn::Role;
  const bool is_needed = expected_.needed.find(name).has_value();
  if (!whole_.empty() && name.starts_with(whole_)) return is_needed;
  const bool is_named = names_.find(name) || expected_.mentioned.find(name) ||
                        (role == group && expected_.rules < ReadingRules::schema4);
  if (role == group && is_named) whole_ = name + ".";
  return role == data || is_named || is_needed;
}

void Oddity::add(const std::shared_ptr<const RowOrigin>& origin, u64 first_line, u64 last_line) {
  constexpr size_t kMostNamed = 50;
  if (!named_.empty() && named_.back().origin == origin && named_.back().last + 1 >= first_line) {
    named_.back().last = last_line;
  } else if (named_.size() < kMostNamed) {
    named_.push_back({origin, first_line, last_line});
  } else {
    unnamed_ += last_line + 1 - first_line;
  }
}

void Oddity::merge(const Oddity& later) {
  for (const Lines& lines : later.named_) add(lines.origin, lines.first, lines.last);
  unnamed_ += later.unnamed_;
}

std::string Oddity::places() const {
  std::string text;
  const RowOrigin* before = nullptr;
  for (const auto& [origin, first, last] : named_) {
    if (before != nullptr) text += ", ";
    const bool is_same = std::exchange(before, origin.get()) == origin.get();
    text += is_same ? fmt::format("{} {}", origin->unit, first) : origin->place(first);
    if (last > first) text += fmt::format(" to {}", last);
  }
  return unnamed_ > 0 ? fmt::format("{} and {} more", text, unnamed_) : text;
}

bool RowChunk::parse() {
  if (std::exchange(parsed_, true)) return false;
  split_rows();
  if (added_.empty()) return true;
  const std::vector<std::string_view> own = std::exchange(cells, {});
  for (u64 row = 0; row < rows(); ++row) {
    std::copy_n(&own[row * width()], width(), std::back_inserter(cells));
    for (const std::string& cell : added_)
      cells.push_back(cell.empty() ? std::string_view() : cell);
  }
  is_doubtful |= !std::ranges::all_of(added_, is_utf8);
  origin = wider_;
  return true;
}

void RowChunk::drop_rows(FunctionRef<bool(u64 row)> is_unwanted) {
  const u64 stride = width();
  u64 kept = 0;
  for (u64 row = 0; row < rows(); ++row) {
    if (is_unwanted(row)) continue;
    if (kept != row) std::copy_n(&cells[row * stride], stride, &cells[kept * stride]);
    lines[kept++] = lines[row];
  }
  lines.resize(kept);
}

void RowChunk::judge_text(std::string_view text) {
  is_doubtful = text.size() > kMaxCellBytes || !is_utf8(text);
}

void WrittenChunk::write_cell(std::string_view cell) {
  text_ += trimmed(cell);
  ends_.push_back(text_.size());
}

void WrittenChunk::split_rows() {
  std::exchange(write_rows_, nullptr)(*this);
  cells.reserve(ends_.size());
  size_t start = 0;
  for (const size_t end : std::exchange(ends_, {})) {
    cells.emplace_back();
    if (end == std::string::npos) continue;
    cells.back() = {text_.data() + start, end - start};
    start = end;
  }
  judge_text(text_);
  // Two cells could each hold half of a character.
  for (const std::string_view cell : cells)
    is_doubtful |= !cell.empty() && (cell[0] & 0xc0) == 0x80;
}

void RowOrigin::name_columns(std::vector<std::string> header, const Expectation& expected) {
  if (header.size() > kMaxColumns) {
    fail(ErrorCode::bad_input, "{} has more than the limit of {} columns", name, kMaxColumns);
  }
  Dictionary seen;
  for (size_t column = 0; column < header.size(); ++column) {
    std::string& cell = header[column];
    cell = std::string(trimmed(cell));
    if (!is_utf8(cell) && expected.uses(cell)) {
      fail(ErrorCode::bad_input, "{}: the name of column {} is not valid text; see --encoding",
           name, column + 1);
    }
    if (!is_utf8(cell)) cell.clear();
    // An unnamed first column is the row index that R and pandas write.
    if (cell.empty()) cell = column == 0 ? "unnamed" : positional_name(column);
    if (!expected.uses(cell)) {
      while (seen.find(cell) != Dictionary::kAbsent) cell += fmt::format(".{}", column + 1);
    }
    if (const u32 earlier = seen.add(cell); earlier != column) {
      fail(ErrorCode::bad_input,
           "{}: columns {} and {} are both called {}; rename one, or give --no-header if that line "
           "is data",
           name, earlier + 1, column + 1, shown(cell));
    }
  }
  columns = ColumnNames(std::move(header));
  rules = expected.rules;
}

}  // namespace weft
