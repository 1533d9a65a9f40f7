// Chooses a reader for each part of an input, and joins their rows.
#include <charconv>

#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

bool is_parquet(ByteStream& stream) {
  // A header could start with PAR1 too, but would not go on with a control character.
  if (stream.peek(4) != "PAR1") return false;
  const char next = stream.peek(5).back();
  return (next & 0xe0) == 0 && next != '\t' && next != '\n' && next != '\r';
}

/// A column that a part does not hold, and has one cell for all its rows.
struct ConstantColumn {
  std::string name;
  std::string cell;
  StatedColumn stated;
};

/// The columns that Spark and Hive keep in the names of folders: year=2024/city=S%C3%A3o Paulo.
std::vector<ConstantColumn> folder_columns(std::string_view folders) {
  std::vector<ConstantColumn> columns;
  for (const std::string& folder : split_text(folders, "/")) {
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    columns.push_back({folder.substr(0, equals)});
    if (folder.ends_with("=__HIVE_DEFAULT_PARTITION__")) continue;
    for (size_t at = equals + 1; at < folder.size(); ++at) {
      unsigned char byte = folder[at];
      const char* const digits = &folder[at + 1];
      if (byte == '%' && at + 2 < folder.size() &&
          std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2)
        at += 2;
      columns.back().cell += static_cast<char>(byte);
    }
  }
  return columns;
}

class PartsReader : public RowReader {
 public:
  PartsReader(const Input& input, Expectation expected, Notes& notes)
      : input_(input), read_(input.source().read), expected_(std::move(expected)), notes_(notes) {
    open_ = open_part(notes_);
    const ColumnNames first = open_.origin->columns;
    const auto is_in_first = [&](const std::string& name) { return first.find(name).has_value(); };
    const bool is_first_reading = expected_.columns.empty();
    if (is_first_reading) expected_.names = expected_.columns = first.all();
    if (is_first_reading || !std::ranges::all_of(expected_.needed.all(), is_in_first))
      find_later_columns(first);
    widen(open_, later_columns_);
    origin = open_.origin;
  }

  std::unique_ptr<RowChunk> next() override {
    while (true) {
      if (auto chunk = open_.reader->next()) {
        chunk->widen(open_.origin, open_.added_cells);
        return chunk;
      }
      close_part();
      if (++part_ == input_.parts()) return nullptr;
      // The parts of a folder are alike, and may be thousands.
      Notes repeated;
      open_ = open_part(input_.parts() > 8 ? repeated : notes_);
      widen(open_, later_columns_);
    }
  }

  bool is_waiting() override { return open_.reader->is_waiting(); }
  Layout layout() const override { return layout_; }

 private:
  struct OpenPart {
    std::unique_ptr<RowReader> reader;
    std::shared_ptr<const RowOrigin> origin;  ///< The reader's columns, and then the added ones.
    std::vector<std::string> added_cells;
  };

  OpenPart open_part(Notes& notes) {
    const Source& source = input_.source();
    const auto folders = folder_columns(source.frame ? "" : input_.subfolders(part_));
    Expectation expected = expected_;
    for (const ConstantColumn& column : folders) std::erase(expected.columns, column.name);
    OpenPart part{source.frame ? read_frame(source.frame, expected) : read_file(expected, notes)};
    part.origin = part.reader->origin;
    widen(part, folders);
    return part;
  }

  /// Adds those of the columns that the part lacks.
  void widen(OpenPart& part, const std::vector<ConstantColumn>& columns) const {
    if (columns.empty()) return;
    RowOrigin wider = *part.origin;
    std::vector<std::string> names = wider.columns.all();
    wider.stated.resize(names.size());
    for (const ConstantColumn& column : columns) {
      if (wider.columns.find(column.name)) continue;
      names.push_back(column.name);
      wider.stated.push_back(column.stated);
      part.added_cells.push_back(column.cell);
    }
    wider.name_columns(std::move(names), expected_);
    part.origin = std::make_shared<RowOrigin>(std::move(wider));
  }

  /// Reads the top of each other part, except a pipe, which can be read only once.
  void find_later_columns(const ColumnNames& first) {
    std::vector<std::string> names;
    ColumnNames later;
    while (++part_ < input_.parts()) {
      if (!input_.regular_file(part_)) continue;
      Notes repeated;
      const std::shared_ptr<const RowOrigin> found = open_part(repeated).origin;
      const size_t known = names.size();
      for (u32 column = 0; column < found->columns.all().size(); ++column) {
        const std::string& name = found->columns.all()[column];
        if (first.find(name) || later.find(name)) continue;
        names.push_back(name);
        later_columns_.push_back({name, "", found->stated_of(column)});
      }
      if (names.size() == known) continue;
      later = ColumnNames(names);
      notes_.push_back(fmt::format("first seen in {}, and empty in the files that lack them: {}",
                                   found->name, listed(std::span(names).subspan(known))));
    }
    part_ = 0;
  }

  void close_part() {
    const Layout own = open_.reader->layout();
    if (part_ == 0)
      layout_ = {own.is_sparse,   own.separator, "", own.has_header, read_.skip_lines.value_or(0),
                 first_line_hash_};
    if (layout_.encoding.empty()) layout_.encoding = own.encoding;
    if (read_.encoding.empty() && !own.encoding.empty() && !own.encoding.starts_with("UTF-")) {
      notes_.push_back(fmt::format("{} is not UTF-8, and was read as {} (see --encoding)",
                                   open_.origin->name, own.encoding));
    }
  }

  RecordCutter lines_of(std::unique_ptr<ByteStream> stream) {
    const Layout& known = expected_.layout;
    refuse_foreign_bytes(*stream);
    RecordCutter cutter(
        std::make_unique<DecodedStream>(std::move(stream), read_.encoding, known.encoding));
    if (expected_.copies_cells) cutter.note_line_ends();
    u64 hash = 0;
    if (known.first_line_hash != 0 || read_.skip_lines > 0 || read_.header == false) {
      const RecordText head = cutter.head();
      hash = hash_bytes(head.view().substr(0, head.view().find('\n')));
    }
    if (part_ == 0) first_line_hash_ = hash;
    starts_as_training_ = hash != 0 && hash == known.first_line_hash;
    cutter.skip_lines(read_.skip_lines.value_or(starts_as_training_ ? known.skipped_lines : 0));
    return cutter;
  }

  std::unique_ptr<RowReader> read_file(const Expectation& expected, Notes& notes) {
    const std::string& format = read_.format;
    auto stream = input_.stored_bytes(part_);
    const auto file = is_parquet(*stream) ? input_.regular_file(part_) : nullptr;
    stream = decompressed(std::move(stream));
    if (format.empty() ? is_parquet(*stream) : format == "parquet") {
      // Its index is at its end, so it needs a file to seek in.
      return read_parquet(file ? *file : *temporary_copy(*stream, ""), stream->name(), expected);
    }

    RecordCutter cutter = lines_of(std::move(stream));
    const RecordText head = cutter.head();
    const auto open = [&](size_t part) {
      return lines_of(decompressed(input_.stored_bytes(part)));
    };
    const bool is_open = format.empty() && read_.separator.empty();
    if (is_open ? looks_like_json_lines(head) : format == "jsonl") {
      return read_json_lines(std::move(cutter), input_.parts(), open, expected, notes);
    }
    refuse_foreign_text(head, cutter.name(), read_, expected);
    const auto is_sparse_name = [](const std::string& name) {
      return type_of_sparse_column(name).has_value();
    };
    const bool may_be_sparse = is_open && (expected.columns.empty() ||
                                           std::ranges::any_of(expected.columns, is_sparse_name));
    if (may_be_sparse ? !looks_sparse(head, expected.layout.is_sparse)
                      : !format.starts_with("lib")) {
      ReadOptions options = read_;
      if (starts_as_training_ && !options.header) options.header = expected.layout.has_header;
      return read_delimited(std::move(cutter), options, expected, notes);
    }
    if (!expected.columns.empty())
      return read_sparse(std::move(cutter), expected.columns, expected);
    notes.push_back(fmt::format("{}: sparse rows of INDEX:VALUE (see --format)", cutter.name()));
    return read_sparse(std::move(cutter),
                       survey_sparse(input_.parts(), open, expected.rules, notes), expected);
  }

  const Input& input_;
  const ReadOptions& read_;
  Expectation expected_;
  Notes& notes_;
  size_t part_ = 0;
  OpenPart open_;
  std::vector<ConstantColumn> later_columns_;  ///< Those that the first part lacks.
  Layout layout_;
  u64 first_line_hash_ = 0;
  bool starts_as_training_ = false;  ///< Then what flags said of its top holds again.
};

}  // namespace

std::unique_ptr<RowReader> Input::rows(const Expectation& expected, Notes& notes) const {
  return std::make_unique<PartsReader>(*this, expected, notes);
}

}  // namespace weft
