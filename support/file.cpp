#include "weft/support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "weft/support/fail.h"

namespace weft {

void fail_system(const char* action, const std::string& name) {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::io, "cannot {} {}: {}", action, name, reason);
}

std::string name_of_path(const std::string& path) {
  return path == "-" ? "standard input" : "'" + path + "'";
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open(const std::string& path) {
  const std::string name = name_of_path(path);
  const int descriptor = path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_system("open", name);
  return {descriptor, name};
}

File File::temporary(std::string directory) {
  if (directory.empty()) {
    // /tmp is often held in memory, which is what these files are meant to spare.
    const char* chosen = std::getenv("TMPDIR");
    directory = ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    if (chosen != nullptr && *chosen != '\0') directory = chosen;
  }
  const std::string name = fmt::format("a temporary file in '{}'", directory);
  std::string path = directory + "/weft-XXXXXX";
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_system("create", name);
  ::unlink(path.c_str());
  return {descriptor, name};
}

std::optional<u64> File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

u64 File::read(void* bytes, u64 capacity, std::optional<u64> offset) const {
  while (true) {
    const ssize_t size = offset ? ::pread(descriptor_, bytes, capacity, *offset)
                                : ::read(descriptor_, bytes, capacity);
    if (size >= 0) return size;
    if (errno != EINTR) fail_system("read", name_);
  }
}

void File::write(const void* bytes, u64 size, std::optional<u64> offset) const {
  for (u64 done = 0; done < size;) {
    const char* rest = static_cast<const char*>(bytes) + done;
    const ssize_t step = offset ? ::pwrite(descriptor_, rest, size - done, *offset + done)
                                : ::write(descriptor_, rest, size - done);
    if (step < 0 && errno != EINTR) fail_system("write", name_);
    if (step > 0) done += step;
  }
}

}  // namespace weft
