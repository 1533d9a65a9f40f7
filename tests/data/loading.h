#pragma once

#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "weft/data/load.h"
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

/// Whether both would train the same model.
inline bool same_data(const TrainingData& a, const TrainingData& b) {
  return a.schema.to_json() == b.schema.to_json() &&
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
                                append(all.numbers, chunk.data.numbers);
                                append(all.targets, chunk.data.targets);
                                for (const Texts& kept : chunk.kept) append(all.kept, kept);
                                ++all.chunks;
                              });
  return all;
}

inline std::string gzipped(std::string text) {
  z_stream state{};
  REQUIRE(deflateInit2(&state, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string packed(deflateBound(&state, text.size()), '\0');
  state.next_in = reinterpret_cast<Bytef*>(text.data());
  state.avail_in = text.size();
  state.next_out = reinterpret_cast<Bytef*>(packed.data());
  state.avail_out = packed.size();
  REQUIRE(deflate(&state, Z_FINISH) == Z_STREAM_END);
  packed.resize(state.total_out);
  deflateEnd(&state);
  return packed;
}

inline std::string zstd_packed(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace weft::test
