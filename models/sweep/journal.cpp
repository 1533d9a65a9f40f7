#include "weft/models/sweep/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "weft/support/fail.h"
#include "weft/support/file_kinds.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr std::string_view kJournalFormat = "weft-sweep-journal";

File open_locked(const std::string& path) {
  refuse_other_kinds(path, Wanted::journal);
  File file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), name_of_path(path));
  if (file.descriptor() < 0) fail_system("open the journal", file.name());
  // Some network file systems have no locks, and the sweep can do without.
  if (::flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail(ErrorCode::io, "another sweep is using the journal {}", file.name());
  require(file.size().has_value(), "the journal {} must be a regular file", file.name());
  return file;
}

std::string journal_text(const File& file, u64 limit) {
  std::string text(std::min(file.size().value_or(0), limit), '\0');
  u64 done = 0;
  while (const u64 size = file.read(text.data() + done, text.size() - done, done)) done += size;
  return text.substr(0, done);
}

std::string first_line_of(u64 version) {
  return nlohmann::json{{"format", kJournalFormat}, {"version", version}}.dump();
}

}  // namespace

u64 Journal::version_of(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return kVersion;
  for (u64 version = 1; version < kVersion; ++version) {
    const std::string line = first_line_of(version) + '\n';
    if (journal_text(File::open(path), line.size()) == line) return version;
  }
  return kVersion;
}

Journal::Journal(const std::string& path) : file_(open_locked(path)) {
  const std::string first_line = first_line_of(kVersion);
  const std::string start = journal_text(file_, 2 * first_line.size());
  if (first_line.starts_with(start)) {
    append(first_line);
    return;
  }
  check_first_line(std::string_view(start).substr(0, start.find('\n')));
  const std::string text = journal_text(file_, ~u64{0});
  size_ = text.find('\n') + 1;
  for (u64 end = 0; (end = text.find('\n', size_)) != std::string::npos; size_ = end + 1) {
    try {
      trials_.push_back(trial_from_json(std::string_view(text).substr(size_, end - size_)));
    } catch (const Error& error) {
      fail(error.code(),
           "the journal {} is damaged at line {}: {}. Delete that line to run its trial again",
           file_.name(), trials_.size() + 2, error.what());
    }
  }
}

void Journal::complete_keys(const std::vector<Trial>& planned) {
  const auto is_complete = [](const Trial& old) { return old.key.find('+') != std::string::npos; };
  if (std::ranges::any_of(trials_, is_complete)) return;
  for (Trial& old : trials_) {
    const auto now = std::ranges::find_if(
        planned, [&](const Trial& trial) { return trial.key.starts_with(old.key + '+'); });
    if (now == planned.end()) continue;
    old.key = now->key;
    add(old);
  }
}

void Journal::check_first_line(std::string_view line) const {
  auto opening = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!opening.is_object() || opening["format"] != kJournalFormat ||
      !opening["version"].is_number_unsigned())
    fail(ErrorCode::bad_input, "{} is not a sweep's journal; name another with --journal",
         file_.name());
  const auto version = opening["version"].get<u64>();
  if (version <= kVersion) return;
  fail(ErrorCode::bad_input,
       "the journal {} has format version {}, from a newer Weft; this one reads up to version {}",
       file_.name(), version, kVersion);
}

void Journal::append(const std::string& line) {
  const int descriptor = file_.descriptor();
  if (::ftruncate(descriptor, static_cast<off_t>(size_)) != 0) fail_system("write", file_.name());
  file_.write((line + '\n').data(), line.size() + 1, size_);
  if (::fsync(descriptor) != 0) fail_system("write", file_.name());
  size_ += line.size() + 1;
}

}  // namespace weft
