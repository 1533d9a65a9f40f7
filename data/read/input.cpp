#include <sys/stat.h>

#include <filesystem>

#include "weft/data/read/records.h"
#include "weft/data/read/rows.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// The format of the table that has its log in this folder, if any.
std::string_view table_format_of(const std::filesystem::path& folder) {
  std::error_code absent;
  if (is_directory(folder / "_delta_log", absent)) return "a Delta Lake";
  if (is_directory(folder / ".hoodie", absent)) return "an Apache Hudi";
  for (const auto& entry : std::filesystem::directory_iterator(folder / "metadata", absent)) {
    if (entry.path().filename().string().find(".metadata.json") != std::string::npos)
      return "an Apache Iceberg";
  }
  return "";
}

/// Such a table keeps the files that it has replaced, and only its log tells them from the rest.
void refuse_table_format(const std::filesystem::path& folder) {
  const std::string_view format = table_format_of(folder);
  if (format.empty()) return;
  fail(ErrorCode::bad_input,
       "{} is {} table, whose files may hold rows that were deleted or replaced. Export its "
       "current rows to Parquet, or pass them to Python as a frame",
       name_of_path(folder), format);
}

/// Also once it is decompressed, as Spark's parts without rows are.
bool is_empty_file(const std::string& path) {
  std::error_code absent;
  return path != "-" && std::filesystem::is_regular_file(path, absent) &&
         open_bytes(path)->peek(1).empty();
}

/// The files that hold rows, as Spark and Hive leave them: in order, at any depth.
std::vector<std::filesystem::path> parts_in_folder(const std::string& folder) {
  std::vector<std::filesystem::path> parts;
  try {
    // It may be a partition of a table, or the data/ of one.
    for (auto above = std::filesystem::canonical(folder);; above = above.parent_path()) {
      refuse_table_format(above);
      const std::string name = above.filename();
      if (name != "data" && name.find('=') == std::string::npos) break;
    }
    for (std::filesystem::recursive_directory_iterator
             at(folder, std::filesystem::directory_options::follow_directory_symlink),
         end;
         at != end; ++at) {
      const std::string name = at->path().filename();
      if (is_side_file(name) && name.find('=') == std::string::npos) {
        at.disable_recursion_pending();
      } else if (at->is_directory()) {
        refuse_table_format(at->path());
      } else if (at->file_size() > 0 && !is_empty_file(at->path())) {
        parts.push_back(at->path());
      }
    }
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorCode::io, "cannot read '{}': {}", error.path1().string(), error.code().message());
  }
  if (parts.empty()) fail(ErrorCode::bad_input, "the folder '{}' has no file with rows", folder);
  std::sort(parts.begin(), parts.end());
  return parts;
}

}  // namespace

Input::Input(Source source) : source_(std::move(source)) {
  const ReadOptions& read = source_.read;
  require(source_.frame || !source_.paths.empty(), "no input file was given");
  require(read.format.empty() || is_one_of(read.format, "text jsonl libsvm libfm libffm parquet"),
          "--format must be text, jsonl, libsvm, libfm, libffm or parquet, not {}",
          shown(read.format));
  require(read.decimal.empty() || is_one_of(read.decimal, ". ,"),
          "--decimal must be '.' or ',', not {}", shown(read.decimal));
  if (source_.paths.size() > 1 && !std::ranges::all_of(source_.paths, is_empty_file))
    std::erase_if(source_.paths, is_empty_file);
  // A misspelt last file should not come to light after all the others have been read.
  for (const std::string& path : std::exchange(source_.paths, {})) {
    struct stat status {};
    if (path != "-" && ::stat(path.c_str(), &status) != 0) fail_system("open", name_of_path(path));
    if (!S_ISDIR(status.st_mode)) {
      source_.paths.push_back(path);
      subfolders_.emplace_back();
      continue;
    }
    for (const std::filesystem::path& part : parts_in_folder(path)) {
      source_.paths.push_back(part);
      subfolders_.push_back(part.lexically_relative(path).parent_path());
    }
  }
  copies_.resize(source_.paths.size());
}

Input::Input(std::string bytes, ReadOptions read) : Input(Source{{"-"}, nullptr, std::move(read)}) {
  bytes_ = std::move(bytes);
}

std::shared_ptr<const File> Input::regular_file(size_t part) const {
  const std::string& path = source_.paths[part];
  struct stat status {};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return copies_[part];
  }
  return std::make_shared<File>(File::open(path));
}

void Input::keep_streams(const std::string& directory) {
  for (size_t part = 0; part < copies_.size() && !bytes_; ++part) {
    if (!regular_file(part)) copies_[part] = temporary_copy(*stored_bytes(part), directory);
  }
}

std::shared_ptr<const File> temporary_copy(ByteStream& stream, const std::string& directory) {
  auto copy = std::make_shared<File>(File::temporary(directory));
  std::vector<char> buffer(kChunkBytes);
  while (const u64 size = stream.read(buffer.data(), buffer.size())) {
    copy->write(buffer.data(), size, std::nullopt);
  }
  return copy;
}

std::unique_ptr<ByteStream> Input::stored_bytes(size_t part) const {
  const std::string& path = source_.paths[part];
  if (bytes_) return memory_bytes(*bytes_, "the data");
  if (copies_[part]) return file_bytes(copies_[part], name_of_path(path), 0);
  const auto file = std::make_shared<File>(File::open(path));
  return follows_pauses_ ? live_bytes(file, name_of_path(path))
                         : file_bytes(file, name_of_path(path));
}

}  // namespace weft
