#include <dlfcn.h>

#include "weft/backends/gpu/nccl.h"

void* weft::gpu::collectives_handle() {
  static void* const library = dlopen(kCollectivesFile, RTLD_LAZY | RTLD_LOCAL);
  return library;
}
