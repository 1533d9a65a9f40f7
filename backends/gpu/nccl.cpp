#include "weft/backends/gpu/nccl.h"

#include <dlfcn.h>

namespace weft::gpu {

Nccl::Nccl(void* library) {
  if (library == nullptr) {
    fail(ErrorCode::unavailable, "{} is not installed, or {} is not on LD_LIBRARY_PATH",
         kCollectivesName, kCollectivesFile);
  }
  const auto find = [&]<class Function>(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(dlsym(library, symbol));
    if (function == nullptr) fail(ErrorCode::unavailable, "{} has no {}", kCollectivesFile, symbol);
  };
  find(error_string, "ncclGetErrorString");
  find(get_version, "ncclGetVersion");
  find(get_unique_id, "ncclGetUniqueId");
  find(comm_init_rank, "ncclCommInitRank");
  find(comm_destroy, "ncclCommDestroy");
  find(comm_abort, "ncclCommAbort");
  find(comm_get_async_error, "ncclCommGetAsyncError");
  find(group_start, "ncclGroupStart");
  find(group_end, "ncclGroupEnd");
  find(send, "ncclSend");
  find(receive, "ncclRecv");
  int version = 0;
  check(get_version(&version), "asking for its version");
  if (version < kOldestVersion)
    fail(ErrorCode::unavailable, "{} is older than 2.9", kCollectivesName);
  name = fmt::format("{} {}.{}.{}", kCollectivesName, version / 10000, version / 100 % 100,
                     version % 100);
}

void Nccl::check(int result, std::string_view action) const {
  if (result == 0) return;
  fail_in_driver(
      false, action,
      fmt::format("{}: {}; NCCL_DEBUG=WARN tells more", kCollectivesName, error_string(result)));
}

}  // namespace weft::gpu
