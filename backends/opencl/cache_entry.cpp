#include "weft/backends/opencl/cache_entry.h"

#include <fmt/core.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace weft::opencl {
namespace {

std::filesystem::path cache_folder() {
  using Place = std::pair<const char*, const char*>;
  for (const auto& [variable, below] :
       {Place{"WEFT_CACHE_DIR", ""}, Place{"XDG_CACHE_HOME", "weft"},
        Place{"HOME", ".cache/weft"}}) {
    const char* root = std::getenv(variable);
    if (root != nullptr && *root != '\0') return std::filesystem::path(root) / below;
  }
  return {};
}

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// The format's version and a checksum: drivers crash on damaged binaries.
std::string first_line(std::string_view content) { return "weft-cache 1 " + digest(content); }

}  // namespace

CacheEntry::CacheEntry(std::string_view recipe) : path_(cache_folder()) {
  if (!path_.empty()) path_ /= "opencl-" + digest(recipe) + ".bin";
}

std::string CacheEntry::load() const {
  std::ifstream file(path_, std::ios::binary);
  std::string line;
  std::ostringstream rest;
  if (!std::getline(file, line) || !(rest << file.rdbuf())) return {};
  std::string content = std::move(rest).str();
  return line == first_line(content) ? content : std::string();
}

void CacheEntry::store(std::string_view content) const {
  if (path_.empty() || content.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  std::string draft = path_.string() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  close(descriptor);
  std::ofstream file(draft, std::ios::binary);
  file << first_line(content) << '\n' << content << std::flush;
  if (file) std::filesystem::rename(draft, path_, ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace weft::opencl
