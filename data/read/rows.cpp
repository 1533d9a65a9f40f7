#include "weft/data/read/rows.h"

#include <sys/stat.h>

#include "weft/data/limits.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

RecordCutter lines_of(std::unique_ptr<ByteStream> stream, const ReadOptions& read) {
  RecordCutter cutter(std::move(stream), encoding_named(read.encoding));
  cutter.skip_lines(read.skip_lines.value_or(0));
  return cutter;
}

std::unique_ptr<RowReader> read_part(const Input& input, size_t part, const Expectation& expected,
                                     Notes& notes) {
  const Source& source = input.source();
  if (source.frame) return read_frame(source.frame);
  const ReadOptions& read = source.read;
  auto stream = input.stored_bytes(part);
  const auto is_parquet = [&] {
    // A header could start with PAR1 too, but would not go on with a control character.
    const std::string_view magic = stream->peek(5);
    return (read.format.empty() || read.format == "parquet") && magic.size() == 5 &&
           magic.starts_with("PAR1") && (magic[4] & 0xe0) == 0 && magic[4] != '\t' &&
           magic[4] != '\n' && magic[4] != '\r';
  };
  if (is_parquet()) return read_parquet(*stream, input.regular_file(part).get());
  stream = decompressed(std::move(stream));
  if (read.format == "parquet" || is_parquet()) return read_parquet(*stream, nullptr);

  RecordCutter cutter = lines_of(std::move(stream), read);
  const bool is_sparse = read.format.empty() ? read.separator.empty() && looks_sparse(cutter.head())
                                             : read.format != "text";
  if (!is_sparse) return read_delimited(std::move(cutter), read, expected, notes);
  if (!expected.columns.empty())
    return read_sparse(std::move(cutter), expected.columns, expected.target);
  notes.push_back(fmt::format("{}: sparse rows of INDEX:VALUE (see --format)", cutter.name()));
  const auto open = [&](size_t other) {
    return lines_of(decompressed(input.stored_bytes(other)), read);
  };
  return read_sparse(std::move(cutter), survey_sparse(input.parts(), open, notes), expected.target);
}

class PartsReader : public RowReader {
 public:
  PartsReader(const Input& input, Expectation expected, Notes& notes)
      : input_(input),
        expected_(std::move(expected)),
        reader_(read_part(input, 0, expected_, notes)),
        notes_(notes) {
    origin = reader_->origin;
    if (expected_.columns.empty()) expected_.names = expected_.columns = origin->columns.all();
  }

  std::unique_ptr<RowChunk> next() override {
    while (true) {
      if (auto chunk = reader_->next()) return chunk;
      if (part_ + 1 == input_.parts()) return nullptr;
      reader_ = read_part(input_, ++part_, expected_, notes_);
    }
  }

 private:
  const Input& input_;
  Expectation expected_;
  std::unique_ptr<RowReader> reader_;
  Notes& notes_;
  size_t part_ = 0;
};

}  // namespace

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

void RowChunk::report(const std::string& oddity, u64 line) {
  Oddity& seen = oddities[oddity];
  if (seen.count++ == 0) seen.first_place = origin->place(line);
}

void RowChunk::check_cell_sizes(size_t first, u64 line) const {
  for (size_t i = first; i < std::min<size_t>(cells.size(), first + width()); ++i) {
    if (cells[i].size() <= kMaxCellBytes) continue;
    fail(ErrorCode::bad_input, "{}: the cell in column {} is longer than the limit of {}",
         origin->place(line), shown(origin->columns.all()[i - first]), format_bytes(kMaxCellBytes));
  }
}

void WrittenChunk::write_cell(std::string_view cell) {
  cell = trimmed(cell);
  if (valid_utf8_prefix(cell) == cell.size()) {
    text_ += cell;
  } else {
    text_ += latin1_to_utf8(cell);
  }
  ends_.push_back(text_.size());
}

void WrittenChunk::split_rows() {
  write_rows();
  cells.reserve(ends_.size());
  size_t start = 0;
  for (const size_t end : std::exchange(ends_, {})) {
    cells.emplace_back(text_.data() + start, end - start);
    start = end;
  }
  if (text_.size() <= kMaxCellBytes) return;
  for (u64 row = 0; row < rows(); ++row) check_cell_sizes(row * width(), lines[row]);
}

Input::Input(Source source) : source_(std::move(source)), copies_(source_.paths.size()) {
  // That is how a frame's numbers are written into cells.
  if (source_.frame) source_.read.decimal = '.';
  const ReadOptions& read = source_.read;
  require(source_.frame || !source_.paths.empty(), "no input file was given");
  require(read.format.empty() || is_one_of(read.format, "text libsvm libfm libffm parquet"),
          "--format must be text, libsvm, libfm, libffm or parquet, not {}", shown(read.format));
  require(read.decimal.empty() || is_one_of(read.decimal, ". ,"),
          "--decimal must be '.' or ',', not {}", shown(read.decimal));
  // A misspelt last file should not come to light after all the others have been read.
  for (const std::string& path : source_.paths) {
    struct stat status {};
    if (path != "-" && ::stat(path.c_str(), &status) != 0) fail_system("open", name_of_path(path));
    if (S_ISDIR(status.st_mode)) {
      fail(ErrorCode::io, "cannot read '{}': it is a directory; name the files in it", path);
    }
  }
}

Input::Input(std::string bytes, ReadOptions read) : Input(Source{{"-"}, nullptr, std::move(read)}) {
  bytes_ = std::move(bytes);
}

std::shared_ptr<const File> Input::regular_file(size_t part) const {
  const std::string& path = source_.paths[part];
  struct stat status {};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return copies_[part];
  }
  return std::make_shared<File>(File::open(path));
}

void Input::keep_streams(const std::string& directory) {
  for (size_t part = 0; part < copies_.size() && !bytes_; ++part) {
    if (regular_file(part)) continue;
    const File stream = File::open(source_.paths[part]);
    copies_[part] = std::make_shared<File>(File::temporary(directory));
    std::vector<char> buffer(kChunkBytes);
    while (const u64 size = stream.read(buffer.data(), buffer.size(), std::nullopt)) {
      copies_[part]->write(buffer.data(), size, std::nullopt);
    }
  }
}

std::unique_ptr<ByteStream> Input::stored_bytes(size_t part) const {
  const std::string& path = source_.paths[part];
  if (bytes_) return memory_bytes(*bytes_, "the data");
  if (copies_[part]) return file_bytes(copies_[part], name_of_path(path), 0);
  return file_bytes(std::make_shared<File>(File::open(path)), name_of_path(path));
}

std::unique_ptr<RowReader> Input::rows(const Expectation& expected, Notes& notes) const {
  return std::make_unique<PartsReader>(*this, expected, notes);
}

ColumnNames names_from_header(std::vector<std::string> header, const std::string& file_name) {
  if (header.size() > kMaxColumns) {
    fail(ErrorCode::bad_input, "{} has more than the limit of {} columns", file_name, kMaxColumns);
  }
  Dictionary seen;
  for (size_t column = 0; column < header.size(); ++column) {
    std::string& name = header[column];
    name = repair_utf8(trimmed(name));
    // An unnamed first column is the row index that R and pandas write.
    if (name.empty()) name = column == 0 ? "unnamed" : positional_name(column);
    if (const u32 earlier = seen.add(name); earlier != column) {
      fail(ErrorCode::bad_input,
           "{}: columns {} and {} are both called {}; rename one, or give --no-header if that line "
           "is data",
           file_name, earlier + 1, column + 1, shown(name));
    }
  }
  return ColumnNames(std::move(header));
}

}  // namespace weft
