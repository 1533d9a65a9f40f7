#include <chrono>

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
    namespace time = std::chrono;
    constexpr double kStartOfYear0 = -62167219200;
    constexpr double kStartOfYear10000 = 253402300800;
    const double seconds = std::floor(values.seconds[row]);
    if (std::isnan(seconds)) return write_cell("");
    if (seconds < kStartOfYear0 || seconds >= kStartOfYear10000) {
      fail(ErrorCode::bad_input, "{}: the date in column {} is not in the years 0 to 9999",
           origin->place(row + 1), shown(column.name));
    }
    const time::sys_seconds moment{time::seconds(static_cast<std::int64_t>(seconds))};
    const auto day = time::floor<time::days>(moment);
    const time::year_month_day date(day);
    const time::hh_mm_ss clock(moment - day);
    write_cell(fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}", static_cast<int>(date.year()),
                           static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                           clock.hours().count(), clock.minutes().count(),
                           clock.seconds().count()));
  }

  SharedFrame frame_;
  u64 begin_;
  u64 end_;
};

std::optional<CellType> stated_type(const FrameColumn& column) {
  if (std::holds_alternative<Timestamps>(column.values)) return CellType::date;
  const auto* const coded = std::get_if<CodedTexts>(&column.values);
  if (coded == nullptr || coded->meaning == CodedTexts::Meaning::inferred) return std::nullopt;
  return coded->meaning == CodedTexts::Meaning::ids ? CellType::id : CellType::list;
}

class FrameReader : public RowReader {
 public:
  explicit FrameReader(SharedFrame frame) : frame_(std::move(frame)) {
    require(!frame_->empty(), "the data has no columns");
    std::vector<std::string> names;
    for (const FrameColumn& column : *frame_) {
      const u64 size = std::visit([](const auto& values) { return values.size(); }, column.values);
      if (names.empty()) rows_ = size;
      require(size == rows_, "column {} has {}, but column {} has {}", shown(column.name),
              counted(size, "row"), shown(frame_->front().name), rows_);
      names.push_back(column.name);
    }
    RowOrigin about{"the data", "row", names_from_header(std::move(names), "the data")};
    for (const FrameColumn& column : *frame_) about.types.push_back(stated_type(column));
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

std::unique_ptr<RowReader> read_frame(SharedFrame frame) {
  return std::make_unique<FrameReader>(std::move(frame));
}

}  // namespace weft
