#include "weft/data/formats.h"
#include "weft/runtime/fail.h"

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
        std::visit([&](const auto& values) { write_cell(values[row]); }, column.values);
      }
      lines.push_back(row + 1);
    }
  }

  SharedFrame frame_;
  u64 begin_;
  u64 end_;
};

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
    origin = std::make_shared<RowOrigin>(
        RowOrigin{"the data", "row", names_from_header(std::move(names), "the data")});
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
