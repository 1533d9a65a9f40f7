#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "weft/data/load.h"
#include "weft/data/schema_state.h"
#include "weft/runtime/random.h"
#include "weft/tests/support.h"

namespace weft::test {

using Texts = std::vector<std::string>;

inline Threads& two_threads() {
  static const auto threads = make_threads(2);
  return *threads;
}

inline TrainingData load_source(const Source& source, const ColumnOptions& columns = {"y"}) {
  return load_training_data(source, {columns}, two_threads());
}

inline TrainingData load_text(std::string_view bytes, const ColumnOptions& columns = {"y"},
                              const ReadOptions& read = {}) {
  const TempDir dir;
  return load_source({{dir.write("a.csv", bytes)}, nullptr, read}, columns);
}

template <class T>
std::vector<T> vector_of(std::span<const T> items) {
  return {items.begin(), items.end()};
}

template <class T>
std::string bytes_of(std::span<const T> items) {
  const auto* bytes = reinterpret_cast<const char*>(items.data());
  return fmt::format("[{}]", items.size()) + std::string(bytes, bytes + items.size_bytes());
}

inline std::string bytes_of(const Dataset& data) {
  std::string bytes =
      bytes_of(data.ids) + bytes_of(data.numbers) + bytes_of(data.targets) + bytes_of(data.weights);
  for (const Bags& bags : data.bags) bytes += bytes_of(bags.offsets) + bytes_of(bags.ids);
  return bytes;
}

/// The stored schema, less what it remembers of how its file was written.
inline std::string meaning_of(const Schema& schema) {
  Schema::State state = schema.state();
  state.layout = {};
  state.decimal_commas.clear();
  for (SchemaColumn& column : state.columns) column.strays = 0;
  return make_schema(std::move(state)).to_json();
}

/// Whether both would train the same model.
inline bool same_data(const TrainingData& a, const TrainingData& b) {
  return meaning_of(a.schema) == meaning_of(b.schema) &&
         a.schema.vocabulary_bytes() == b.schema.vocabulary_bytes() &&
         bytes_of(a.train) == bytes_of(b.train) && bytes_of(a.validation) == bytes_of(b.validation);
}

inline std::string joined(const Texts& texts, std::string_view separator = "\n") {
  std::string result;
  for (size_t i = 0; i < texts.size(); ++i) result.append(i > 0 ? separator : "").append(texts[i]);
  return result;
}

/// The description of the schema, then the notes.
inline std::string told(const TrainingData& data) {
  return joined(data.schema.describe()) + "\n" + joined(data.notes);
}

/// A header, then `line(row)` for each row.
template <class Line>
std::string make_csv(std::string_view header, u64 rows, const Line& line) {
  std::string text = std::string(header) + "\n";
  for (u64 row = 0; row < rows; ++row) text += line(row) + "\n";
  return text;
}

/// The training rows' ids in the field that is `slot`th among those without pooling.
inline std::vector<u32> id_column(const Dataset& data, u64 slot) {
  std::vector<u32> ids;
  for (u64 at = slot; at < data.ids.size(); at += data.ids.size() / data.rows)
    ids.push_back(data.ids[at]);
  return ids;
}

/// What encode_chunks() made of a file, all together.
struct Encoded {
  std::vector<u32> ids;
  std::vector<u32> bag_ids;
  std::vector<float> numbers;
  std::vector<float> targets;
  Texts kept;
  u64 chunks = 0;
  EncodeSummary summary;
};

inline Encoded encode_text(std::string_view bytes, const Schema& schema,
                           const EncodeOptions& options = {}, const ReadOptions& read = {}) {
  const TempDir dir;
  Encoded all;
  const auto append = [](auto& to, const auto& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  all.summary = encode_chunks({{dir.write("b.csv", bytes)}, nullptr, read}, schema, options,
                              two_threads(), [&](const EncodedChunk& chunk) {
                                append(all.ids, chunk.data.ids);
                                for (const auto& bag : chunk.data.bags)
                                  append(all.bag_ids, bag.ids);
                                append(all.numbers, chunk.data.numbers);
                                append(all.targets, chunk.data.targets);
                                for (const Texts& kept : chunk.kept) append(all.kept, kept);
                                ++all.chunks;
                              });
  return all;
}

/// An archive of named files, or with the format "raw" one compressed file.
inline std::string archived(const std::vector<std::pair<std::string, std::string>>& files,
                            const char* format, const char* filter = nullptr) {
  std::string bytes(1 << 22, '\0');
  size_t size = 0;
  archive* const writer = archive_write_new();
  REQUIRE(archive_write_set_format_by_name(writer, format) == ARCHIVE_OK);
  if (filter != nullptr) REQUIRE(archive_write_add_filter_by_name(writer, filter) == ARCHIVE_OK);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  for (const auto& [name, text] : files) {
    archive_entry* const entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, static_cast<la_int64_t>(text.size()));
    archive_write_header(writer, entry);
    archive_write_data(writer, text.data(), text.size());
    archive_entry_free(entry);
  }
  REQUIRE(archive_write_free(writer) == ARCHIVE_OK);
  return bytes.substr(0, size);
}

inline std::string packed_with(const char* filter, const std::string& text) {
  return archived({{"a", text}}, "raw", filter);
}
inline std::string gzipped(const std::string& text) { return packed_with("gzip", text); }
inline std::string zstd_packed(const std::string& text) { return packed_with("zstd", text); }

inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace weft::test
