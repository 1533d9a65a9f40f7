#include "weft/data/read/formats.h"

namespace weft {
namespace {

class LineReader : public RowReader {
 public:
  LineReader(RecordCutter cutter, RowOrigin about, LineWriter write_rows)
      : cutter_(std::move(cutter)), write_(std::make_shared<LineWriter>(std::move(write_rows))) {
    origin = std::make_shared<RowOrigin>(std::move(about));
  }

  bool is_waiting() override { return rest_.empty() && cutter_.is_waiting(); }

  std::unique_ptr<RowChunk> next() override {
    if (rest_.empty()) {
      held_ = cutter_.next(kChunkBytes);
      if (!held_) return nullptr;
      rest_ = held_->view();
      line_ = held_->first_line();
    }
    const u64 first_line = line_;
    const u64 end_line = line_ + rows_in_chunk(origin->columns.all().size());
    size_t size = 0;
    for (; size < rest_.size() && line_ < end_line; ++line_) size = rest_.find('\n', size) + 1;
    RecordText text(std::string(rest_.substr(0, size)), first_line);
    rest_.remove_prefix(size);
    return std::make_unique<WrittenChunk>(
        origin,
        [write = write_, text = std::move(text)](WrittenChunk& chunk) { (*write)(text, chunk); });
  }

 private:
  RecordCutter cutter_;
  std::shared_ptr<const LineWriter> write_;
  std::optional<RecordText> held_;
  std::string_view rest_;  ///< Of what is held.
  u64 line_ = 0;
};

}  // namespace

std::unique_ptr<RowReader> read_lines(RecordCutter cutter, RowOrigin about, LineWriter write_rows) {
  return std::make_unique<LineReader>(std::move(cutter), std::move(about), std::move(write_rows));
}

}  // namespace weft
