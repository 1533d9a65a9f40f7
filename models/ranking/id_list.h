#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/data/options.h"
#include "weft/data/read/dictionary.h"

namespace weft {

/// The ids of users or of items, numbered from 0. `2` and `2.0` are one id, spelt as it first came.
class IdList {
 public:
  static constexpr u32 kAbsent = Dictionary::kAbsent;

  IdList() = default;
  explicit IdList(ReadingRules rules) : rules_(rules) {}

  u32 size() const { return ids_.size(); }
  std::string_view text(u32 index) const { return ids_.text(index); }
  std::vector<std::string> texts() const;
  u32 find(std::string_view id) const;
  u32 add(std::string_view id);

  /// The stored form: each id after its length as a u32.
  std::string to_bytes() const;
  /// Throws bad_input on what it cannot use.
  static IdList from_bytes(std::string_view bytes, ReadingRules rules);

 private:
  Dictionary ids_;
  TextMap<u32> plain_;  ///< The ids that came in another spelling, by their merged_id().
  ReadingRules rules_ = ReadingRules::current;
};

}  // namespace weft
