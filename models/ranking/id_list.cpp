#include "weft/models/ranking/id_list.h"

#include "weft/data/read/cell_values.h"
#include "weft/support/fail.h"

namespace weft {

std::vector<std::string> IdList::texts() const {
  std::vector<std::string> all;
  all.reserve(size());
  for (u32 index = 0; index < size(); ++index) all.emplace_back(text(index));
  return all;
}

u32 IdList::find(std::string_view id) const {
  u32 index = ids_.find(id);
  if (index != kAbsent) return index;
  const std::optional<std::string> plain = merged_id(id, rules_);
  if (plain) index = ids_.find(*plain);
  return index != kAbsent ? index : plain_.find(plain ? *plain : id).value_or(kAbsent);
}

u32 IdList::add(std::string_view id) {
  if (const u32 known = find(id); known != kAbsent) return known;
  if (const auto plain = merged_id(id, rules_)) plain_.add(*plain, size());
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

IdList IdList::from_bytes(std::string_view bytes, ReadingRules rules) {
  IdList list(rules);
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
