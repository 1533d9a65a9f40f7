#pragma once

#include <cstdint>
#include <utility>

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

}  // namespace weft::arrow_c

/// What libweft-parquet.so exports. It returns null, or else why the file cannot be read.
extern "C" __attribute__((visibility("default"))) const char* weft_plugin_parquet(
    int descriptor, std::int64_t cells_in_batch, weft::arrow_c::Stream* batches);
