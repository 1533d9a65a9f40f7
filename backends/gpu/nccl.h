// The few calls of NCCL that Weft makes. RCCL has the same ones. They are declared here, so that a
// build needs neither library; a test holds them to NCCL's own header.
#pragma once

#include <array>

#include "weft/backends/gpu/vendor.h"

namespace weft::gpu {

/// The handle of the vendor's library, or null if it does not load.
void* collectives_handle();

struct Nccl {
  using Comm = void*;
  struct GroupId {
    std::array<char, 128> bytes;
  };

  static constexpr int kUint32 = 3;
  /// The first release whose transfers can be captured in a graph, 2.9.
  static constexpr int kOldestVersion = 20900;

  /// Throws `unavailable`, with the remedy, if the library is null or too old.
  explicit Nccl(void* library);
  void check(int result, std::string_view action) const;

  std::string name;  ///< With its version.
  const char* (*error_string)(int result) = nullptr;
  int (*get_version)(int* version) = nullptr;
  int (*get_unique_id)(GroupId* id) = nullptr;
  int (*comm_init_rank)(Comm* comm, int ranks, GroupId id, int rank) = nullptr;
  int (*comm_destroy)(Comm comm) = nullptr;
  int (*comm_abort)(Comm comm) = nullptr;
  int (*comm_get_async_error)(Comm comm, int* result) = nullptr;
  int (*group_start)() = nullptr;
  int (*group_end)() = nullptr;
  int (*send)(const void* data, std::size_t count, int type, int peer, Comm, Stream) = nullptr;
  int (*receive)(void* data, std::size_t count, int type, int peer, Comm, Stream) = nullptr;
};

}  // namespace weft::gpu
