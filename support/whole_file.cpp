#include "weft/support/whole_file.h"

#include <algorithm>
#include <vector>

#include "weft/support/byte_stream.h"
#include "weft/support/fail.h"
#include "weft/support/file_watch.h"

namespace weft {

std::string read_whole_file(const std::string& path, u64 limit, std::string_view what) {
  constexpr u64 kMostExpansion = 50;
  constexpr u64 kAlwaysAllowed = u64{64} << 20;
  const std::optional<FileStamp> stored = FileStamp::of(path);
  const auto check = [&](u64 size) {
    if (size > limit) {
      fail(ErrorCode::bad_input, "{} is over the limit of {} for {}", name_of_path(path),
           format_bytes(limit), what);
    }
    if (stored && size > kAlwaysAllowed && size / kMostExpansion > stored->size) {
      fail(ErrorCode::bad_input,
           "{} expands past the limit of {} times its size for {}; if it is sound, decompress it "
           "first",
           name_of_path(path), kMostExpansion, what);
    }
  };
  std::string bytes;
  read_unchanged({path}, [&] {
    if (stored) check(stored->size);
    if (stored) bytes.reserve(stored->size);
    const auto stream = open_bytes(path);
    std::vector<char> piece(1 << 18);
    while (const u64 size = stream->read(piece.data(), piece.size())) {
      check(bytes.size() + size);
      bytes.append(piece.data(), size);
    }
  });
  return bytes;
}

}  // namespace weft
