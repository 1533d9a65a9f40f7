#include "weft/support/file_watch.h"

#include <sys/stat.h>
#include <unistd.h>

#include "weft/support/fail.h"

namespace weft {
namespace {

std::optional<FileStamp> stamp_from(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return {};
  return FileStamp{status.st_dev, status.st_ino, static_cast<u64>(status.st_size),
                   static_cast<u64>(status.st_mtim.tv_sec) * 1'000'000'000 +
                       static_cast<u64>(status.st_mtim.tv_nsec)};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::string& path) {
  if (path == "-") return of(STDIN_FILENO);
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? stamp_from(status) : std::nullopt;
}

std::optional<FileStamp> FileStamp::of(int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 ? stamp_from(status) : std::nullopt;
}

void fail_changed(const std::string& name) {
  fail(ErrorCode::bad_input, "{} changed while it was being read; try again once it is whole",
       name);
}

void read_unchanged(const std::vector<std::string>& paths, FunctionRef<void()> read) {
  std::vector<std::optional<FileStamp>> before;
  before.reserve(paths.size());
  for (const std::string& path : paths) before.push_back(FileStamp::of(path));
  const auto check = [&] {
    for (std::size_t index = 0; index < paths.size(); ++index) {
      // A file that was deleted has either been read whole, or failed to open.
      const std::optional<FileStamp> now = FileStamp::of(paths[index]);
      if (before[index] && now && now != before[index]) fail_changed(name_of_path(paths[index]));
    }
  };
  try {
    read();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) check();
    throw;
  }
  check();
}

}  // namespace weft
