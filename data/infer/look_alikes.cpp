#include "weft/data/infer/look_alikes.h"

#include <fmt/core.h>
#include <unicode/normalizer2.h>

namespace weft {
namespace {

constexpr u32 kMostTypedIds = 1000;

/// Drops what a reader overlooks: letter case and width, spaces, a last full stop, and whether an
/// accent is stored with its letter or after it.
std::string appearance_of(std::string_view id) {
  if (id.size() > 1 && id.back() == '.') id.remove_suffix(1);
  UErrorCode status = U_ZERO_ERROR;
  std::string shape;
  icu::StringByteSink<std::string> sink(&shape);
  const icu::Normalizer2* const folding = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (folding == nullptr) return std::string(id);
  folding->normalizeUTF8(0, {id.data(), static_cast<int>(id.size())}, sink, nullptr, status);
  std::erase_if(shape, is_blank);
  return shape;
}

}  // namespace

void note_look_alikes(const RawColumn& column, Notes& notes) {
  const Dictionary& ids = column.dictionary;
  if (ids.size() > kMostTypedIds) return;
  Dictionary shapes;
  std::vector<std::string_view> firsts;
  for (u32 code = 0; code < ids.size(); ++code) {
    const std::string_view id = ids.text(code);
    const u32 shape = shapes.add(appearance_of(whole_spelling(id)));
    if (shape == firsts.size()) firsts.push_back(id);
    if (whole_spelling(firsts[shape]) == whole_spelling(id)) continue;
    notes.push_back(fmt::format("column {} has ids that look alike but are kept apart: {} and {}",
                                shown(column.plan.name), shown(firsts[shape]), shown(id)));
    return;
  }
}

}  // namespace weft
