#include "weft/models/ranking/id_list.h"

#include "weft/data/read/cell_values.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Not of fractions, since `3.1` and `3.10` may be versions.
std::optional<std::string> plain_id(std::string_view id) {
  std::optional<std::string> plain = plain_spelling(id);
  return plain && *plain == whole_spelling(id) ? plain : std::nullopt;
}

}  // namespace

std::vector<std::string> IdList::texts() const {
  std::vector<std::string> all;
  all.reserve(size());
  for (u32 index = 0; index < size(); ++index) all.emplace_back(text(index));
  return all;
}

u32 IdList::find(std::string_view id) const {
  u32 index = ids_.find(id);
  if (index != kAbsent) return index;
  const std::optional<std::string> plain = plain_id(id);
  if (plain) index = ids_.find(*plain);
  if (index != kAbsent) return index;
  index = plain_.find(plain ? *plain : id);
  return index == kAbsent ? index : plain_owners_[index];
}

u32 IdList::add(std::string_view id) {
  if (const u32 known = find(id); known != kAbsent) return known;
  if (const std::optional<std::string> plain = plain_id(id)) {
    plain_.add(*plain);
    plain_owners_.push_back(size());
  }
  return ids_.add(id);
}

std::string IdList::to_bytes() const {
  std::string bytes;
  for (u32 index = 0; index < size(); ++index) {
    const auto length = static_cast<u32>(text(index).size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text(index));
  }
  return bytes;
}

IdList IdList::from_bytes(std::string_view bytes) {
  IdList list;
  while (!bytes.empty()) {
    u32 length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    const u32 expected = list.size();
    if (bytes.size() < sizeof length + u64{length} ||
        list.add(bytes.substr(sizeof length, length)) != expected)
      fail(ErrorCode::bad_input, "its ids are cut short, or one comes twice");
    bytes.remove_prefix(sizeof length + length);
  }
  return list;
}

}  // namespace weft
