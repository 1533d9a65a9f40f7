#include "weft/data/infer/look_alikes.h"

#include <fmt/core.h>

namespace weft {
namespace {

constexpr u32 kMostTypedIds = 1000;

/// Drops what a reader overlooks: letter case and width, spaces, a last full stop, and whether an
/// accent is stored with its letter or after it.
std::string appearance_of(std::string_view id) {
  constexpr char kAccented = '\1';
  if (id.size() > 1 && id.back() == '.') id.remove_suffix(1);
  std::string shape;
  for (size_t at = 0; at < id.size(); ++at) {
    const auto byte = [&](size_t ahead) -> u32 {
      return at + ahead < id.size() ? static_cast<unsigned char>(id[at + ahead]) : 0;
    };
    const u32 point = (byte(0) & 0x1f) << 6 | (byte(1) & 0x3f);
    const u32 long_point = (byte(0) & 0x0f) << 12 | (byte(1) & 0x3f) << 6 | (byte(2) & 0x3f);
    const bool is_short = byte(0) >> 5 == 6;
    if (is_short && point == 0xa0) {
      ++at;
    } else if (is_short && point >= 0xc0 && point < 0x180) {
      shape += kAccented;
      ++at;
    } else if (is_short && point >= 0x300 && point < 0x370 && !shape.empty()) {
      shape.back() = kAccented;
      ++at;
    } else if (byte(0) >> 4 == 14 && long_point > 0xff00 && long_point < 0xff5f) {
      shape += static_cast<char>(long_point - 0xff00 + ' ');
      at += 2;
    } else if (!is_blank(id[at])) {
      shape += id[at];
    }
  }
  return lowered(shape);
}

}  // namespace

void note_look_alikes(const RawColumn& column, Notes& notes) {
  const Dictionary& ids = column.dictionary;
  if (ids.size() > kMostTypedIds) return;
  Dictionary shapes;
  for (u32 code = 0; code < ids.size(); ++code) {
    const u32 first = shapes.add(appearance_of(ids.text(code)));
    if (first == code) continue;
    notes.push_back(fmt::format("column {} has ids that look alike but are kept apart: {} and {}",
                                shown(column.plan.name), shown(ids.text(first)),
                                shown(ids.text(code))));
    return;
  }
}

}  // namespace weft
