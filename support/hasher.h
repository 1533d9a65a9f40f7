#pragma once

#include <xxhash.h>

#include <vector>

#include "weft/support/byte_stream.h"

namespace weft {

/// Hashes values with their sizes, so that no two sequences of them run together alike.
class Hasher {
 public:
  Hasher() {
    if (!state_) throw std::bad_alloc();
    XXH3_64bits_reset(state_.get());
  }

  void add_bytes(const void* bytes, u64 size) { XXH3_64bits_update(state_.get(), bytes, size); }
  void add_stream(ByteStream& stream) {
    std::vector<char> buffer(1 << 18);
    while (const u64 size = stream.read(buffer.data(), buffer.size()))
      add_bytes(buffer.data(), size);
    add(stream.position());
  }
  u64 digest() const { return XXH3_64bits_digest(state_.get()); }

  template <class T>
  void add(const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      add_bytes(&value, sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      add(value.has_value());
      if (value.has_value()) add(*value);
    } else if constexpr (std::is_scalar_v<typename T::value_type>) {
      add(value.size());
      add_bytes(value.data(), value.size() * sizeof(typename T::value_type));
    } else {
      add(value.size());
      for (const auto& item : value) add(item);
    }
  }

  template <class... T>
  void add_all(const T&... values) {
    (add(values), ...);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

}  // namespace weft
