#include "weft/support/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "weft/support/fail.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

std::string folder_of(const std::string& path) {
  const auto folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string draft_prefix(const std::string& path) {
  return fmt::format(".weft-{:016x}-", hash_of_file_name(path));
}

std::string draft_path_beside(const std::string& path) {
  std::random_device random;
  return fmt::format("{}/{}{:08x}{:08x}.tmp", folder_of(path), draft_prefix(path), random(),
                     random());
}

}  // namespace

std::string without_links(const std::string& path) {
  require(!path.empty(), "the path to write to is empty");
  std::filesystem::path result = path;
  for (int depth = 0; depth < 40; ++depth) {
    std::error_code not_a_link;
    const auto target = std::filesystem::read_symlink(result, not_a_link);
    if (not_a_link) break;
    result = result.parent_path() / target;
  }
  return result.string();
}

bool is_stream(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

bool names_descriptor(const std::string& path) {
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

u64 hash_of_file_name(const std::string& path) {
  return std::hash<std::string>()(std::filesystem::path(path).filename());
}

void remove_drafts_of(const std::string& path) {
  const std::string prefix = draft_prefix(path);
  std::error_code failed;
  for (std::filesystem::directory_iterator entry(folder_of(path), failed), end;
       !failed && entry != end; entry.increment(failed)) {
    if (entry->path().filename().string().starts_with(prefix)) ::unlink(entry->path().c_str());
  }
}

AtomicFile::AtomicFile(const std::string& path)
    : path_(is_stream(path) ? path : without_links(path)),
      in_place_(is_stream(path)),
      file_(create("'" + path + "'")) {}

AtomicFile::~AtomicFile() {
  if (!draft_path_.empty()) ::unlink(draft_path_.c_str());
}

File AtomicFile::create(const std::string& name) {
  struct stat old {};
  const bool replaces = ::stat(path_.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) fail_system("write", name);
  if (replaces && S_ISDIR(old.st_mode)) {
    fail(ErrorCode::io, "cannot write {}: it is a directory", name);
  }
  if (replaces && ::access(path_.c_str(), W_OK) != 0) fail_system("write", name);

  int descriptor = -1;
  if (in_place_) {
    descriptor = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
#ifdef O_TMPFILE
    // A file with no name vanishes with the process. Naming it later needs /proc.
    if (::access("/proc/self/fd", X_OK) == 0) {
      descriptor = ::open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    }
#endif
    if (descriptor < 0) {
      draft_path_ = draft_path_beside(path_);
      descriptor = ::open(draft_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (descriptor >= 0 && replaces) ::fchmod(descriptor, old.st_mode & 0777);
  }
  if (descriptor < 0) fail_system("write", name);
  return {descriptor, name};
}

void AtomicFile::write(const void* bytes, u64 size) {
  InterruptScope::check();
  file_.write(bytes, size, std::nullopt);
}

void AtomicFile::commit() {
  if (in_place_) return;
  if (::fsync(file_.descriptor()) != 0) fail_system("write", file_.name());
  if (draft_path_.empty()) {
    const std::string self = fmt::format("/proc/self/fd/{}", file_.descriptor());
    draft_path_ = draft_path_beside(path_);
    if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_system("write", file_.name());
    }
  }
  if (std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail_system("write", file_.name());
  draft_path_.clear();
  // Makes the new name outlast a power cut. Not every file system can, and the file is whole
  // anyway.
  const File folder(::open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC), "");
  if (folder.descriptor() >= 0) ::fsync(folder.descriptor());
}

void write_text_file(const std::string& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text.data(), text.size());
  file.commit();
}

void check_writable(const std::string& path) {
  if (is_stream(path)) {
    if (::access(path.c_str(), W_OK) != 0) fail_system("write", "'" + path + "'");
    return;
  }
  AtomicFile trial(path);
  trial.write("", 1);
}

}  // namespace weft
