#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace weft::fuzz {

/// A folder for the parsers that take a path. It lasts as long as the process.
inline const std::string& scratch_folder() {
  static const struct Folder {
    std::string path =
        std::filesystem::temp_directory_path() / ("weft-fuzz-" + std::to_string(::getpid()));
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }
  } folder;
  return folder.path;
}

inline std::string scratch_file(const std::string& name, std::string_view bytes) {
  std::string path = scratch_folder() + "/" + name;
  // Some file systems flush a file that is written over.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace weft::fuzz
