#include "weft/backends/opencl/drivers.h"

#include <dlfcn.h>

#include <filesystem>
#include <fstream>

#include "weft/backends/plugin.h"

namespace weft::opencl {
namespace {

namespace fs = std::filesystem;

std::string library_named_in(const fs::path& icd_file) {
  std::string library;
  std::getline(std::ifstream(icd_file), library);
  return library.erase(library.find_last_not_of(" \r") + 1);
}

/// Where ocl-icd looks. Khronos's loader knows the same folders.
std::vector<std::string> installed_drivers() {
  const std::string_view named_folder = setting("OPENCL_VENDOR_PATH");
  const fs::path usual = named_folder.empty() ? "/etc/OpenCL/vendors" : named_folder;
  const fs::path place = setting("OCL_ICD_VENDORS").empty() ? usual : setting("OCL_ICD_VENDORS");
  std::error_code error;
  if (!fs::is_directory(place, error)) {
    if (place == usual) return {};
    if (place.extension() != ".icd") return {place};
    const bool in_usual = !place.has_parent_path() && fs::exists(usual / place, error);
    return {library_named_in(in_usual ? usual / place : place)};
  }
  std::vector<std::string> libraries;
  for (fs::directory_iterator file(place, error); !error && file != end(file);
       file.increment(error)) {
    if (file->path().extension() == ".icd") libraries.push_back(library_named_in(file->path()));
  }
  std::ranges::sort(libraries);
  return libraries;
}

/// A process has one libtbb.so.12, and Weft has loaded the system's. Intel's driver needs its own,
/// which is newer and serves Weft as well.
std::string remedy_for(const fs::path& library, std::string_view reason) {
  if (reason.find("undefined symbol: _ZN3tbb") == std::string_view::npos) return "";
  const fs::path beside = library.parent_path() / "libtbb.so.12";
  std::error_code error;
  return fmt::format(". It needs a newer oneTBB than Weft loaded: set LD_PRELOAD to {}",
                     fs::exists(beside, error) ? beside.string() : "the driver's libtbb.so.12");
}

}  // namespace

std::vector<std::string> unloadable_drivers() {
  std::vector<std::string> lines;
  for (const std::string& library : installed_drivers()) {
    // As the loader opens it. Drivers do not survive being closed.
    if (library.empty() || dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL) != nullptr) continue;
    const std::string reason = dlerror();
    lines.push_back(fmt::format("the driver {} did not load: {}{}", library, reason,
                                remedy_for(library, reason)));
  }
  return lines;
}

}  // namespace weft::opencl
