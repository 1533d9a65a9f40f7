#include "weft/data/read/dictionary.h"

#include <xxhash.h>

#include <array>
#include <bit>

#include "weft/data/limits.h"
#include "weft/support/fail.h"

namespace weft {

u64 hash_bytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

void Dictionary::find_each(const std::string_view* texts, u64 stride, std::span<u32> codes) const {
  std::array<u64, 64> keys;
  for (u64 first = 0; first < codes.size(); first += keys.size()) {
    const u64 count = std::min<u64>(keys.size(), codes.size() - first);
    for (u64 i = 0; i < count; ++i) {
      keys[i] = key_of(texts[(first + i) * stride]);
      __builtin_prefetch(&slots_[home_of(keys[i])]);
    }
    for (u64 i = 0; i < count; ++i) {
      codes[first + i] = slots_[slot_of(texts[(first + i) * stride], keys[i])].code;
    }
  }
}

u32 Dictionary::add(std::string_view text) {
  reserve(u64{size()} + 1);
  const u64 key = key_of(text);
  Slot& slot = slots_[slot_of(text, key)];
  if (slot.code == kAbsent) {
    if (size() == kMaxTableRows - 1) {
      fail(ErrorCode::bad_input, "a column has over {} distinct ids; use --hash-buckets", size());
    }
    slot = {key, static_cast<u32>(text.size()), size()};
    texts_ += text;
    starts_.push_back(texts_.size());
  }
  return slot.code;
}

void Dictionary::reserve(u64 entries) {
  // Collisions cost small tables a mispredicted branch; large ones would rather save the memory.
  const u64 needed = entries < 4096 ? 4 * entries : std::max<u64>(16384, entries + entries / 2);
  if (needed <= slots_.size()) return;
  const auto old = std::exchange(slots_, std::vector<Slot>(std::bit_ceil(needed)));
  shift_ = 64 - std::countr_zero(slots_.size());
  for (const Slot& slot : old) {
    if (slot.code == kAbsent) continue;
    u64 at = home_of(slot.key);
    while (slots_[at].code != kAbsent) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

}  // namespace weft
