#include "weft/runtime/plugin_loader.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "weft/support/fail.h"

namespace weft {
namespace {

/// Unlike dladdr's, the kernel's answer depends on neither argv[0] nor the working directory.
std::filesystem::path folder_of_this_binary() {
  const auto address = reinterpret_cast<std::uintptr_t>(&folder_of_this_binary);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* dash = nullptr;
    const u64 begin = std::strtoull(line.c_str(), &dash, 16);
    const u64 end = std::strtoull(dash + 1, nullptr, 16);
    const std::size_t path = line.find('/');
    if (begin <= address && address < end && path != std::string::npos) {
      return std::filesystem::path(line.substr(path)).parent_path();
    }
  }
  return {};
}

std::vector<std::filesystem::path> plugin_folders() {
  std::vector<std::filesystem::path> folders;
  const auto add = [&](const std::filesystem::path& folder) {
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  };
  const char* named = std::getenv("WEFT_PLUGIN_PATH");
  std::istringstream list(named != nullptr ? named : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) add(folder);
  }
  static const std::filesystem::path home = folder_of_this_binary();
  if (home.empty()) return folders;
  // Beside the library; from a program in the build tree; from an installed program.
  for (const char* relative : {"weft", "../lib/weft", WEFT_PLUGINS_FROM_PROGRAMS}) {
    add((home / relative).lexically_normal());
  }
  return folders;
}

/// dlopen maps a file without checking its length, and then dies of SIGBUS if it was cut short.
void refuse_if_truncated(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  ElfW(Ehdr) header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (!file || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;  // dlopen explains these.
  const auto size = static_cast<u64>(file.seekg(0, std::ios::end).tellg());
  const u64 needed = header.e_shoff + u64{header.e_shnum} * header.e_shentsize;
  if (size < needed) {
    fail(ErrorCode::bad_input, "{} is damaged: it has {} of its {} bytes", path.string(), size,
         needed);
  }
}

void* entry_in(const std::filesystem::path& path, const char* entry_name) {
  refuse_if_truncated(path);
  // Never closed: buffers may outlive their device, and drivers do not survive being unloaded.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // The message starts with the file at fault: the plugin, or a library that it needs.
    const std::string_view reason = dlerror();
    fail(reason.starts_with(path.string()) ? ErrorCode::bad_input : ErrorCode::unavailable,
         "{} did not load: {}{}", path.string(), reason,
         reason.find("undefined symbol") != reason.npos
             ? ", so the driver or a library that it uses is older than the one it was built with"
             : "");
  }
  const auto version =
      reinterpret_cast<decltype(&weft_plugin_version)>(dlsym(library, "weft_plugin_version"));
  void* entry = dlsym(library, entry_name);
  if (version == nullptr || entry == nullptr) {
    fail(ErrorCode::bad_input, "{} is not a Weft plugin", path.string());
  }
  if (std::string_view(version()) != WEFT_PLUGIN_VERSION) {
    fail(ErrorCode::bad_input, "{} was built for Weft {}, and this is {}", path.string(), version(),
         WEFT_PLUGIN_VERSION);
  }
  return entry;
}

}  // namespace

void* plugin_entry(std::string_view name, const char* entry_name) {
  const std::string file = fmt::format("libweft-{}.so", name);
  std::string searched;
  for (const std::filesystem::path& folder : plugin_folders()) {
    std::error_code unreadable;
    if (std::filesystem::exists(folder / file, unreadable))
      return entry_in(folder / file, entry_name);
    if (std::filesystem::is_regular_file(folder, unreadable)) continue;
    searched += (searched.empty() ? "" : ", ") + folder.string();
  }
  fail(ErrorCode::unavailable, "its plugin was not built or installed (no {} in {})", file,
       searched);
}

Backend& load_plugin(std::string_view name) {
  void* entry = plugin_entry(name, "weft_plugin_backend");
  return *reinterpret_cast<decltype(&weft_plugin_backend)>(entry)();
}

Communicator& load_mpi_plugin() {
  void* entry = plugin_entry("mpi", "weft_plugin_communicator");
  return *reinterpret_cast<decltype(&weft_plugin_communicator)>(entry)();
}

}  // namespace weft
