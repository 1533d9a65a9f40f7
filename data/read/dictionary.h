#pragma once

#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// XXH3, whose values are fixed: stored models depend on them.
u64 hash_bytes(std::string_view bytes);

/// Numbers distinct texts from 0, in the order they are added. Many threads may find() at once.
class Dictionary {
 public:
  static constexpr u32 kAbsent = 0xffffffff;

  u32 size() const { return static_cast<u32>(starts_.size() - 1); }
  u64 bytes() const { return texts_.size() + slots_.size() * sizeof(Slot); }
  std::string_view text(u32 code) const {
    return {texts_.data() + starts_[code], starts_[code + 1] - starts_[code]};
  }

  u32 find(std::string_view text) const { return slots_[slot_of(text, key_of(text))].code; }
  /// The codes of texts[0], texts[stride] and so on. Faster than find(), as cache misses overlap.
  void find_each(const std::string_view* texts, u64 stride, std::span<u32> codes) const;
  /// The code of `text`, which is added if it is new.
  u32 add(std::string_view text);
  void reserve(u64 entries);

 private:
  /// Most ids fit in the key, so finding one touches a single cache line.
  struct Slot {
    u64 key = 0;
    u32 size = 0;
    u32 code = kAbsent;
  };

  /// With the size, this identifies a text of up to eight bytes. For a longer one it is a hash.
  static u64 key_of(std::string_view text) {
    const size_t size = text.size();
    if (size > 8) return hash_bytes(text);
    if (size >= 4) {
      u32 front = 0;
      u32 back = 0;
      std::memcpy(&front, text.data(), 4);
      std::memcpy(&back, text.data() + size - 4, 4);
      return u64{back} << 32 | front;
    }
    const auto byte = [&](size_t at) { return u64{static_cast<unsigned char>(text[at])}; };
    return size == 0 ? 0 : byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16;
  }

  u64 home_of(u64 key) const {
    key *= 0x9e3779b97f4a7c15;
    return (key ^ key >> 32) * 0xbf58476d1ce4e5b9 >> shift_;
  }

  u64 slot_of(std::string_view wanted, u64 key) const {
    for (u64 at = home_of(key);; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.key == key && slot.size == wanted.size() &&
          (wanted.size() <= 8 || text(slot.code) == wanted)) {
        return at;
      }
      if (slot.code == kAbsent) return at;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(4);
  int shift_ = 62;
  std::string texts_;
  std::vector<u64> starts_ = {0};
};

/// A value for each distinct text, in the order they are added.
template <class Value>
struct TextMap {
  /// The text's value, which is `first` if the text is new.
  Value& add(std::string_view text, Value first = Value()) {
    const u32 code = keys.add(text);
    return code < values.size() ? values[code] : values.emplace_back(std::move(first));
  }
  std::optional<Value> find(std::string_view text) const {
    const u32 code = keys.find(text);
    return code == Dictionary::kAbsent ? std::nullopt : std::optional(values[code]);
  }

  Dictionary keys;
  std::vector<Value> values;
};

}  // namespace weft
