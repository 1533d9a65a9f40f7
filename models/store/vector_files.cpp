#include "weft/models/vector_files.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <iterator>

#include "weft/models/store/vector_rows.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/file_kinds.h"
#include "weft/support/text.h"
#include "weft/support/whole_file.h"

namespace weft {
namespace {

constexpr u64 kMostVectorBytes = u64{8} << 30;
constexpr std::string_view kNpyMagic = "\x93NUMPY";
// These formats have no quoting, so what would end an id is written as in a URL. A lone % is the
// empty id.
constexpr std::string_view kBreaksLine = "%\t\n\r";
constexpr std::string_view kBreaksWord = "%\t\n\r ";

std::string escape_id(std::string_view id, std::string_view special) {
  std::string text = id.empty() ? "%" : "";
  for (const char c : id) {
    text +=
        special.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return text;
}

std::string unescape_id(std::string_view text) {
  std::string id;
  if (text == "%") return id;
  while (!text.empty()) {
    const auto is_escaped = [&](char c) { return text.starts_with(fmt::format("%{:02X}", c)); };
    const auto escaped =
        text[0] == '%' ? std::ranges::find_if(kBreaksWord, is_escaped) : kBreaksWord.end();
    id += escaped == kBreaksWord.end() ? text[0] : *escaped;
    text.remove_prefix(escaped == kBreaksWord.end() ? 1 : 3);
  }
  return id;
}

std::string npy_header(const VectorRows& vectors) {
  constexpr u64 kPrefixSize = 10;
  std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                                 vectors.count, vectors.width);
  text.resize(round_up(kPrefixSize + text.size() + 1, 64) - kPrefixSize, ' ');
  text.back() = '\n';
  return std::string(kNpyMagic) + std::string{1, 0, static_cast<char>(text.size()), 0} + text;
}

void write_text_rows(AtomicFile& file, VectorFormat format, const VectorRows& vectors) {
  const bool with_ids = format == VectorFormat::word2vec;
  std::string text = with_ids ? fmt::format("{} {}\n", vectors.count, vectors.width) : "";
  vectors.for_pieces([&](u64 row, std::span<const float> values) {
    for (; !values.empty(); ++row, values = values.subspan(vectors.width)) {
      if (with_ids) text += escape_id(vectors.id(row), kBreaksWord) + ' ';
      for (u64 column = 0; column < vectors.width; ++column) {
        const char after = column + 1 == vectors.width ? '\n' : with_ids ? ' ' : '\t';
        fmt::format_to(std::back_inserter(text), "{}{}", values[column], after);
      }
    }
    file.write(text.data(), text.size());
    text.clear();
  });
  file.write(text.data(), text.size());
}

void write_ids(const std::string& path, const VectorRows& vectors) {
  AtomicFile file(path);
  std::string text;
  for (u64 row = 0; row < vectors.count; ++row) {
    const std::string id = vectors.id(row);
    text += escape_id(id, trimmed(id).empty() ? kBreaksWord : kBreaksLine) + '\n';
    if (text.size() < u64{1} << 20) continue;
    file.write(text.data(), text.size());
    text.clear();
  }
  file.write(text.data(), text.size());
  file.commit();
}

/// Calls visit(line, its number) for each line that is not blank.
void for_lines(std::string_view text, FunctionRef<void(std::string_view, u64)> visit) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (u64 number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!trimmed(line).empty()) visit(line, number);
  }
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  while (!(line = trimmed(line)).empty()) {
    words.push_back(line.substr(0, line.find_first_of(" \t")));
    line.remove_prefix(words.back().size());
  }
  return words;
}

Vectors parse_text_rows(std::string_view text, bool with_ids, const std::string& name) {
  Vectors vectors;
  std::optional<u64> promised;
  for_lines(text, [&](std::string_view line, u64 number) {
    const std::vector<std::string_view> words = words_of(line);
    if (with_ids && vectors.width == 0 && words.size() == 2 && parse_count(words[0]) &&
        parse_count(words[1])) {
      promised = parse_count(words[0]);
      vectors.width = parse_count(words[1]).value_or(0);
      return;
    }
    const auto numbers = std::span(words).subspan(with_ids ? 1 : 0);
    if (vectors.width == 0) vectors.width = numbers.size();
    if (numbers.size() != vectors.width || numbers.empty()) {
      fail(ErrorCode::bad_input, "{}, line {}: has {} where {} were expected", name, number,
           counted(numbers.size(), "number"), std::max<u64>(vectors.width, 1));
    }
    if (with_ids) vectors.ids.push_back(unescape_id(words[0]));
    for (const std::string_view word : numbers) {
      double value = 0;
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
      if (error != std::errc() || end != word.data() + word.size()) {
        fail(ErrorCode::bad_input, "{}, line {}: {} is not a number", name, number, shown(word));
      }
      vectors.values.push_back(static_cast<float>(value));
    }
  });
  if (promised && *promised != vectors.ids.size()) {
    fail(ErrorCode::bad_input,
         "{} is cut short or damaged: its first line promises {} vectors, and it has {}", name,
         *promised, vectors.ids.size());
  }
  return vectors;
}

Vectors parse_npy(std::string_view bytes, const std::string& name) {
  const std::size_t header_end = bytes.find('\n', bytes.find('{'));
  const std::string_view header = bytes.substr(0, header_end);
  const std::size_t open = header.rfind('(');
  const bool doubles = header.find("'<f8'") != std::string_view::npos;
  std::vector<std::string> shape;
  if (open != std::string_view::npos)
    shape = split_text(header.substr(open + 1, header.find(')', open) - open - 1), ",");
  if (header_end == std::string_view::npos || shape.size() != 2 || !parse_count(shape[0]) ||
      !parse_count(shape[1]) || (!doubles && header.find("'<f4'") == std::string_view::npos)) {
    fail(ErrorCode::bad_input, "{} must hold a two-dimensional array of float32 or float64", name);
  }
  const u64 rows = parse_count(shape[0]).value_or(0);
  Vectors vectors{.width = parse_count(shape[1]).value_or(0)};
  const std::string_view data = bytes.substr(header_end + 1);
  const u64 element = doubles ? sizeof(double) : sizeof(float);
  if (rows > data.size() || vectors.width > data.size() ||
      data.size() != rows * vectors.width * element) {
    fail(ErrorCode::bad_input, "{} is cut short or damaged: {} bytes are not {}x{} numbers", name,
         data.size(), rows, vectors.width);
  }
  const bool by_column = header.find("True") != std::string_view::npos;
  vectors.values.resize(rows * vectors.width);
  for (u64 i = 0; i < vectors.values.size(); ++i) {
    float& value = vectors.values[by_column ? i % rows * vectors.width + i / rows : i];
    double wide = 0;
    std::memcpy(doubles ? static_cast<void*>(&wide) : &value, data.data() + i * element, element);
    if (doubles) value = static_cast<float>(wide);
  }
  return vectors;
}

std::vector<std::string> read_ids(const std::string& path) {
  std::vector<std::string> ids;
  // With several columns the Projector wants a header, and the first column is the id.
  for_lines(read_whole_file(path, kMostVectorBytes, "a file of ids"),
            [&](std::string_view line, u64 number) {
              const std::size_t tab = line.find('\t');
              if (number > 1 || tab == std::string_view::npos)
                ids.push_back(unescape_id(line.substr(0, tab)));
            });
  return ids;
}

}  // namespace

VectorFormat vector_format_of(const std::string& path) {
  if (path.ends_with(".npy")) return VectorFormat::npy;
  return path.ends_with(".tsv") ? VectorFormat::tsv : VectorFormat::word2vec;
}

std::string ids_path(const std::string& path) {
  return std::filesystem::path(path).replace_extension(".ids.tsv").string();
}

void write_vectors(const std::string& path, VectorFormat format, const Vectors& vectors) {
  require(vectors.width > 0 && vectors.values.size() == vectors.ids.size() * vectors.width,
          "vectors: {} values are not {} vectors of {}", vectors.values.size(), vectors.ids.size(),
          vectors.width);
  write_vectors(path, format, VectorRows::of(vectors));
}

void write_vectors(const std::string& path, VectorFormat format, const VectorRows& vectors) {
  AtomicFile file(path);
  if (format == VectorFormat::npy) {
    const std::string header = npy_header(vectors);
    file.write(header.data(), header.size());
    vectors.for_pieces([&](u64, std::span<const float> values) {
      file.write(values.data(), values.size_bytes());
    });
  } else {
    write_text_rows(file, format, vectors);
  }
  if (format != VectorFormat::word2vec) write_ids(ids_path(path), vectors);
  file.commit();
}

Vectors read_vectors(const std::string& path) {
  const std::string name = name_of_path(path);
  refuse_other_kinds(path, Wanted::vectors);
  const std::string bytes = read_whole_file(path, kMostVectorBytes, "a file of vectors");
  const bool is_npy = bytes.starts_with(kNpyMagic);
  const bool is_tabbed = bytes.substr(0, bytes.find('\n')).find(' ') == std::string::npos;
  const bool ids_apart = is_npy || vector_format_of(path) == VectorFormat::tsv ||
                         (is_tabbed && std::filesystem::exists(ids_path(path)));
  Vectors vectors = is_npy ? parse_npy(bytes, name) : parse_text_rows(bytes, !ids_apart, name);
  if (vectors.values.empty()) fail(ErrorCode::bad_input, "{} holds no vectors", name);
  const auto bad =
      std::ranges::find_if(vectors.values, [](float value) { return !std::isfinite(value); });
  if (bad != vectors.values.end()) {
    fail(ErrorCode::bad_input, "{}: vector {} is not finite", name,
         (bad - vectors.values.begin()) / vectors.width + 1);
  }
  if (!ids_apart) return vectors;
  if (!std::filesystem::exists(ids_path(path))) {
    fail(ErrorCode::bad_input, "{} holds no ids; put them, one to a line, in '{}'", name,
         ids_path(path));
  }
  vectors.ids = read_ids(ids_path(path));
  if (vectors.ids.size() * vectors.width != vectors.values.size()) {
    fail(ErrorCode::bad_input, "{} has {} vectors, and '{}' has {} ids", name,
         vectors.values.size() / vectors.width, ids_path(path), vectors.ids.size());
  }
  return vectors;
}

}  // namespace weft
