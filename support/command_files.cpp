#include "weft/support/command_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>
#include <thread>

#include "weft/support/atomic_file.h"
#include "weft/support/byte_stream.h"
#include "weft/support/fail.h"
#include "weft/support/file_watch.h"

namespace weft {
namespace {

bool are_one_file(const std::optional<FileStamp>& a, const std::optional<FileStamp>& b) {
  return a && b && a->is_same_file(*b);
}

/// An output called "-" is a file of that name.
std::optional<FileStamp> stamp_of_output(const std::string& path) {
  return FileStamp::of(path == "-" ? "./-" : path);
}

std::filesystem::path place_of(const std::string& path) {
  std::error_code ignored;
  const auto absolute = std::filesystem::absolute(without_links(path), ignored);
  const auto place = std::filesystem::weakly_canonical(absolute, ignored);
  return place.empty() ? absolute : place;
}

/// All files in a folder are read, at any depth, but for those that are hidden.
bool is_read_from_folder(const std::string& path, const std::string& folder) {
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) return false;
  const std::filesystem::path within = place_of(path).lexically_relative(place_of(folder));
  // The name ".." is among the hidden ones.
  return std::ranges::none_of(within, [](const auto& name) { return is_side_file(name.string()); });
}

/// Fails only where the file system has no locks, and then there is no rival to be seen either.
void set_lock(const File& folder, short type, off_t first, off_t bytes) {
  struct flock lock {
    .l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = bytes
  };
  ::fcntl(folder.descriptor(), F_OFD_SETLK, &lock);
}

/// A folder opens only for reading, and so takes only shared locks. Each run takes one on the byte
/// that stands for its file, and then looks for another's.
bool lock_alone(const File& folder, off_t byte) {
  set_lock(folder, F_RDLCK, byte, 1);
  struct flock rival {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  if (::fcntl(folder.descriptor(), F_OFD_GETLK, &rival) != 0 || rival.l_type == F_UNLCK)
    return true;
  set_lock(folder, F_UNLCK, byte, 1);
  return false;
}

}  // namespace

bool is_same_place(const std::string& a, const std::string& b) {
  return !a.empty() && !b.empty() &&
         (are_one_file(stamp_of_output(a), stamp_of_output(b)) || place_of(a) == place_of(b));
}

OutputClaims::~OutputClaims() {
  // Closing would not do, if a child of fork still holds the descriptor.
  for (const File& folder : folders_) set_lock(folder, F_UNLCK, 0, 0);
}

void OutputClaims::add(const std::string& path) {
  if (path.empty() || is_stream(path)) return;
  const std::filesystem::path place = place_of(path);
  File folder(::open(place.parent_path().c_str(), O_RDONLY | O_CLOEXEC), "");
  if (folder.descriptor() < 0) return;
  const auto byte = static_cast<off_t>(hash_of_file_name(place) >> 2);
  // Two that start at one moment see each other, so each looks again after a pause of its own.
  std::random_device random;
  for (int tries = 1; !lock_alone(folder, byte); ++tries) {
    if (tries == 4) {
      fail(ErrorCode::io, "another run is writing '{}'; wait for it, or choose another path", path);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 2000));
  }
  folders_.push_back(std::move(folder));
  remove_drafts_of(place);
}

CommandFiles& CommandFiles::reads(const std::vector<std::string>& paths) {
  inputs_.insert(inputs_.end(), paths.begin(), paths.end());
  return *this;
}

CommandFiles& CommandFiles::writes(std::string role, std::string path) {
  if (!path.empty()) outputs_.push_back({std::move(role), std::move(path), true});
  return *this;
}

CommandFiles& CommandFiles::may_write(std::string role, std::string path) {
  if (!path.empty()) outputs_.push_back({std::move(role), std::move(path), false});
  return *this;
}

void CommandFiles::check() const {
  for (const std::string& input : inputs_) {
    const std::optional<FileStamp> read = FileStamp::of(input);
    require(!are_one_file(read, FileStamp::of(STDOUT_FILENO)),
            "standard output leads to the input {}; send it elsewhere", name_of_path(input));
    for (const Output& output : outputs_) {
      require(!are_one_file(read, stamp_of_output(output.path)),
              "writing {} to '{}' would overwrite the input {}; choose another path", output.role,
              output.path, name_of_path(input));
      require(read || is_stream(output.path) || !is_read_from_folder(output.path, input),
              "'{}' is in the folder '{}', whose files are all input; choose another path for {}",
              output.path, input, output.role);
    }
  }
  for (const Output& output : outputs_) {
    if (output.is_certain) check_writable(output.path);
    // Whoever names a stream knows what else goes there.
    if (is_stream(output.path) || names_descriptor(output.path)) continue;
    require(!are_one_file(stamp_of_output(output.path), FileStamp::of(STDERR_FILENO)),
            "'{}' is named for {}, and standard error leads to it too", output.path, output.role);
    for (const Output* other = outputs_.data(); other != &output; ++other) {
      require(!is_same_place(other->path, output.path), "'{}' is named for both {} and {}",
              output.path, other->role, output.role);
    }
  }
}

OutputClaims CommandFiles::claim() const {
  check();
  OutputClaims claims;
  for (const Output& output : outputs_) {
    if (output.is_certain && !names_descriptor(output.path)) claims.add(output.path);
  }
  return claims;
}

}  // namespace weft
