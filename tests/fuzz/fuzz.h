#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include "weft/data/encode/schema_reader.h"
#include "weft/data/infer/decide_schema.h"
#include "weft/data/infer/typed_table.h"
#include "weft/runtime/error.h"

/// Defines the entry point. An Error is the right answer to bad input; anything else is a finding.
#define WEFT_FUZZ_TARGET(function)                                                     \
  extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) { \
    try {                                                                              \
      function(std::string_view(reinterpret_cast<const char*>(bytes), size));          \
    } catch (const ::weft::Error&) {                                                   \
    }                                                                                  \
    return 0;                                                                          \
  }

namespace weft::fuzz {

inline void expect(bool condition) {
  if (!condition) std::abort();
}

/// What comes before the first `mark`, and after it.
inline std::pair<std::string_view, std::string_view> cut_at(std::string_view bytes, char mark) {
  const size_t end = std::min(bytes.find(mark), bytes.size());
  return {bytes.substr(0, end), bytes.substr(std::min(end + 1, bytes.size()))};
}

class OneThread : public Threads {
 public:
  u32 count() const override { return 1; }
  void run(u64 tasks, FunctionRef<void(u64)> task) override {
    for (u64 i = 0; i < tasks; ++i) task(i);
  }
};

/// Checks what the trainer takes on trust.
inline void expect_usable(const Dataset& data, const Schema& schema) {
  const IdShape& shape = schema.shape().ids;
  const u64 single_ids = shape.fields.size() - data.bags.size();
  expect(data.ids.size() == data.rows * single_ids);
  u64 slot = 0;
  auto bags = data.bags.begin();
  for (const IdField& field : shape.fields) {
    const u64 rows = shape.table_rows[field.table];
    if (field.pooling == Pooling::none) {
      for (u64 at = slot++; at < data.ids.size(); at += single_ids) expect(data.ids[at] < rows);
      continue;
    }
    expect(bags->offsets.back() == bags->ids.size());
    for (const u32 id : bags++->ids) expect(id < rows);
  }
  for (const float number : data.numbers) expect(number >= -1 && number <= 1);
  for (const float weight : data.weights) expect(std::isfinite(weight) && weight >= 0);
  for (const float target : data.targets) {
    expect(schema.classes().empty() ? std::isfinite(target) : target < schema.classes().size());
  }
}

inline void encode_with(const Input& input, const Schema& schema) {
  OneThread thread;
  SchemaReader reader(input, schema, {.with_targets = true}, std::make_shared<PageStore>(), thread);
  reader.stream([&](const EncodedChunk& chunk) { expect_usable(chunk.data, schema); });
  reader.finish();
}

/// Learns a schema from the input, stores and restores it, and reads the input again with it.
inline void load_and_encode(const Input& input, const ColumnOptions& options) {
  OneThread thread;
  const auto make_store = [] { return std::make_shared<PageStore>(); };
  TypedTable table = read_typed_table(input, {options}, thread);
  const RowSplit split = split_rows(table.raw.rows, 0.2, 0);
  const Schema schema = decide_schema(table.raw, gather_statistics(table.raw, split, thread),
                                      table.roles, thread, table.notes);
  for (const Dataset& data : Encoder(schema, table.raw).encode(split, make_store(), true, thread)) {
    expect_usable(data, schema);
  }
  try {
    const Schema restored = Schema::from_stored(schema.to_json(), schema.vocabulary_bytes());
    expect(restored.describe() == schema.describe());
  } catch (const Error&) {
    expect(false);
  }
  encode_with(input, schema);
}

}  // namespace weft::fuzz
