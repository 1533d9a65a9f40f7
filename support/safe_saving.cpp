#include "weft/support/safe_saving.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <list>
#include <system_error>

#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// Only an allocation meets quotas, and the blocks that are kept for root.
void take_room(const AtomicFile& draft, u64 bytes) {
  const File& file = draft.file();
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::io, "there is no room for {}, which needs {}: {}", file.name(),
         format_bytes(bytes), reason);
  };
  if (rlimit most{}; ::getrlimit(RLIMIT_FSIZE, &most) == 0 && bytes > most.rlim_cur)
    refuse("`ulimit -f` allows " + format_bytes(most.rlim_cur));
  struct statvfs disk {};
  const bool is_known = ::fstatvfs(file.descriptor(), &disk) == 0 && disk.f_blocks > 0;
  const std::string shortage =
      "its disk has " + format_bytes(disk.f_bavail * disk.f_frsize) + " free";
  // An allocation that fails would first fill the disk under other programs.
  if (is_known && bytes > disk.f_bfree * disk.f_frsize) refuse(shortage);
  if (::fallocate(file.descriptor(), 0, 0, static_cast<off_t>(bytes)) == 0) return;
  if (errno == EDQUOT || errno == EFBIG) refuse(std::generic_category().message(errno));
  if (errno == ENOSPC || (is_known && bytes > disk.f_bavail * disk.f_frsize)) refuse(shortage);
}

}  // namespace

void check_room(const std::vector<std::pair<std::string, u64>>& paths_and_bytes) {
  std::list<AtomicFile> drafts;
  for (const auto& [path, bytes] : paths_and_bytes) {
    if (!path.empty() && !is_stream(path)) take_room(drafts.emplace_back(path), bytes);
  }
}

std::string rescue(const std::string& path, SaveTo save) {
  const std::filesystem::path wanted = path;
  const char* const chosen = std::getenv("TMPDIR");
  const std::string beside = path.starts_with("/dev/")  ? ""
                             : wanted.has_parent_path() ? wanted.parent_path().string()
                                                        : ".";
  for (const std::string& folder : std::vector<std::string>{beside, chosen != nullptr ? chosen : "",
                                                            "/var/tmp", "/tmp", ".", "/dev/shm"}) {
    if (folder.empty()) continue;
    const std::string ending = "-" + wanted.filename().string().substr(0, 200);
    std::string place = fmt::format("{}/weft-rescued-XXXXXX{}", folder, ending);
    // This takes the name, for its owner alone; the file that replaces it keeps that mode.
    const File placeholder(::mkostemps(place.data(), static_cast<int>(ending.size()), O_CLOEXEC),
                           "");
    if (placeholder.descriptor() < 0) continue;
    try {
      save(place);
      return place;
    } catch (const Error& error) {
      ::unlink(place.c_str());
      if (error.code() != ErrorCode::io) throw;
    }
  }
  return "";
}

void fail_after_rescue(const std::string& failure, const std::string& path, SaveTo save) {
  const std::string place = rescue(path, save);
  if (place.empty())
    fail(ErrorCode::io, "{}. No temporary folder could take the model either", failure);
  fail(ErrorCode::io, "{}. The model was saved as '{}' instead", failure, place);
}

void save_or_rescue(const std::string& path, SaveTo save) {
  try {
    save(path);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io) throw;
    fail_after_rescue(error.what(), path, save);
  }
}

}  // namespace weft
