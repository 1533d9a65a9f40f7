#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

// The Arrow C data and stream interfaces. Their specification fixes these layouts for good.
namespace weft::arrow_c {

struct Schema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t child_count;
  Schema** children;
  Schema* dictionary;
  void (*release)(Schema*);
  void* owner;
};

struct Array {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t buffer_count;
  std::int64_t child_count;
  const void** buffers;
  Array** children;
  Array* dictionary;
  void (*release)(Array*);
  void* owner;
};

struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Array*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* owner;
};

/// Releases one of them in the end.
template <class Held>
struct Owned : Held {
  Owned() : Held{} {}
  /// Takes it over from its producer.
  explicit Owned(Held& other) : Held(other) { other.release = nullptr; }
  Owned(Owned&& other) noexcept : Owned(static_cast<Held&>(other)) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

struct ParquetRequest {
  int descriptor;
  /// Each is the path from child to child. Without them, the stream has the schema and no rows.
  std::optional<std::vector<std::vector<std::int64_t>>> fields;
  std::int64_t most_rows_in_batch = 1;
  /// Keeps INT96 times in nanoseconds even beyond the years 1677 to 2262, which those reach.
  bool wraps_far_times = false;
};

}  // namespace weft::arrow_c

/// What libweft-parquet.so exports. It returns null, or else why the file cannot be read.
extern "C" __attribute__((visibility("default"))) const char* weft_plugin_parquet(
    const weft::arrow_c::ParquetRequest* request, weft::arrow_c::Stream* batches);
