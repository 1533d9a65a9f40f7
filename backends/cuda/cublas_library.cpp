#include "weft/backends/cuda/cublas_library.h"

namespace weft::gpu {

void* cublas_library() {
  static void* const library = [] {
    const auto load = [](int major) {
      return dlopen(fmt::format("libcublas.so.{}", major).c_str(), RTLD_LAZY | RTLD_LOCAL);
    };
    void* own_release = load(CUBLAS_VER_MAJOR);
    return own_release != nullptr ? own_release : load(12);
  }();
  return library;
}

}  // namespace weft::gpu
