#include "weft/data/read/cell_values.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

using SharedFrame = std::shared_ptr<const std::vector<FrameColumn>>;

class FrameChunk : public WrittenChunk {
 public:
  FrameChunk(std::shared_ptr<const RowOrigin> from, SharedFrame frame, u64 begin, u64 end)
      : WrittenChunk(std::move(from)), frame_(std::move(frame)), begin_(begin), end_(end) {}

 private:
  void write_rows() override {
    for (u64 row = begin_; row < end_; ++row) {
      for (const FrameColumn& column : *frame_) {
        std::visit([&](const auto& values) { write_value(values, row, column); }, column.values);
      }
      lines.push_back(row + 1);
    }
  }

  template <class Value>
  void write_value(const std::vector<Value>& values, u64 row, const FrameColumn&) {
    write_cell(values[row]);
  }

  void write_value(const CodedTexts& values, u64 row, const FrameColumn& column) {
    const std::int32_t code = values.codes[row];
    if (std::cmp_greater_equal(code, values.texts.size())) {
      fail(ErrorCode::bad_input, "{}: column {} has code {}, but only {}", origin->place(row + 1),
           shown(column.name), code, counted(values.texts.size(), "text"));
    }
    write_cell(code < 0 ? std::string_view() : values.texts[code]);
  }

  void write_value(const Timestamps& values, u64 row, const FrameColumn& column) {
    std::string text;
    if (!append_date_text(text, values.seconds[row])) {
      fail(ErrorCode::bad_input, "{}: the date in column {} is not in the years 0 to 9999",
           origin->place(row + 1), shown(column.name));
    }
    write_cell(text);
  }

  SharedFrame frame_;
  u64 begin_;
  u64 end_;
};

StatedColumn stated_column(const FrameColumn& column) {
  using enum CodedTexts::Meaning;
  if (std::holds_alternative<Timestamps>(column.values)) return {CellType::date};
  const auto* const coded = std::get_if<CodedTexts>(&column.values);
  if (coded == nullptr)
    return {{}, !std::holds_alternative<std::vector<std::string>>(column.values)};
  if (coded->meaning == lists) return {CellType::list};
  return {coded->meaning == ids ? std::optional(CellType::id) : std::nullopt,
          coded->meaning == numbers, coded->labels};
}

class FrameReader : public RowReader {
 public:
  FrameReader(SharedFrame frame, const Expectation& expected) : frame_(std::move(frame)) {
    require(!frame_->empty(), "the data has no columns");
    std::vector<std::string> names;
    for (const FrameColumn& column : *frame_) {
      const u64 size = std::visit([](const auto& values) { return values.size(); }, column.values);
      if (names.empty()) rows_ = size;
      require(size == rows_, "column {} has {}, but column {} has {}", shown(column.name),
              counted(size, "row"), shown(frame_->front().name), rows_);
      names.push_back(column.name);
    }
    RowOrigin about{"the data", "row", names_from_header(std::move(names), "the data", expected)};
    for (const FrameColumn& column : *frame_) about.stated.push_back(stated_column(column));
    origin = std::make_shared<RowOrigin>(std::move(about));
  }

  std::unique_ptr<RowChunk> next() override {
    if (done_ == rows_) return nullptr;
    const u64 begin = std::exchange(done_, std::min(rows_, done_ + rows_in_chunk(frame_->size())));
    return std::make_unique<FrameChunk>(origin, frame_, begin, done_);
  }

 private:
  SharedFrame frame_;
  u64 rows_ = 0;
  u64 done_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> read_frame(SharedFrame frame, const Expectation& expected) {
  return std::make_unique<FrameReader>(std::move(frame), expected);
}

}  // namespace weft
