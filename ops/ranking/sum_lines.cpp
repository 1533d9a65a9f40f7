#include "weft/ops/ranking/sum_lines.h"

#include <algorithm>
#include <array>

namespace weft {

SumLines::SumLines(const DeviceInfo& device, std::span<const u32> starts, u64 width) {
  constexpr u32 kUsualEntries = 16;
  constexpr u64 kMostElements = 4096;
  const bool splits = device.takes_gpu_forms();
  const auto most_entries = static_cast<u32>(std::max<u64>(kMostElements / width, kUsualEntries));
  std::array<std::vector<SumLine>, kInGroup + 1> by_lines;
  for (u32 row = 0; row + 1 < starts.size(); ++row) {
    SumLine whole{row, starts[row], starts[row + 1]};
    if (splits && whole.end - whole.begin > kInGroup * most_entries) {
      const auto first = static_cast<u32>(lines.size());
      for (u32 begin = whole.begin; begin < whole.end; begin += most_entries)
        lines.push_back({row, begin, std::min(begin + most_entries, whole.end)});
      whole = {row, first, static_cast<u32>(lines.size()), SumLine::kSumsPartials};
    }
    const u64 wanted = splits ? ceil_div(whole.end - whole.begin, kUsualEntries) : 1;
    by_lines[std::clamp<u64>(wanted, 1, kInGroup)].push_back(whole);
  }
  const auto end_group = [&] { lines.resize(round_up(lines.size(), kInGroup)); };
  end_group();
  early = static_cast<u32>(lines.size());

  // The longest come first, so that they start first and a group's rows are alike.
  for (u32 count = kInGroup; count > 0; --count) {
    for (const SumLine& whole : by_lines[count]) {
      if (lines.size() % kInGroup + count > kInGroup) end_group();
      const auto cut = [&](u64 line) {
        return whole.begin + static_cast<u32>((whole.end - whole.begin) * line / count);
      };
      for (u32 line = 0; line < count; ++line)
        lines.push_back(
            {whole.row, cut(line), cut(line + 1), whole.lines | (line == 0 ? count : 0)});
    }
  }
  end_group();
}

}  // namespace weft
