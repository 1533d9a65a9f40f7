#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "weft/runtime/error.h"

namespace weft::test {

/// A fresh folder that is removed with its contents.
class TempDir {
 public:
  TempDir() : root_((std::filesystem::temp_directory_path() / "weft-test-XXXXXX").string()) {
    REQUIRE(mkdtemp(root_.data()) != nullptr);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  std::string path(std::string_view name = "") const { return root_ + "/" + std::string(name); }

  /// Writes a file and returns its path.
  std::string write(std::string_view name, std::string_view bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }

 private:
  std::string root_;
};

inline std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

/// The message of the Error that `action` throws, or "(no error)".
template <class Action>
std::string error_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace weft::test

#define CHECK_CONTAINS(text, part)                     \
  do {                                                 \
    const std::string whole_text = std::string(text);  \
    INFO(whole_text);                                  \
    CHECK(whole_text.find(part) != std::string::npos); \
  } while (false)

#define CHECK_FAILS_WITH(statement, part) \
  CHECK_CONTAINS(::weft::test::error_of([&] { statement; }), part)
