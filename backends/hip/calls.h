// HIP's runtime API under the names that the shared host code uses.
#pragma once

#include <hip/hip_runtime_api.h>

#include "weft/backends/gpu/arguments.h"
#include "weft/runtime/kernel.h"

namespace weft::gpu {

inline constexpr std::string_view kBackendName = "hip";
inline constexpr const char* kCollectivesName = "RCCL";
inline constexpr const char* kCollectivesFile = "librccl.so.1";

using Status = hipError_t;
using Address = char*;
using Stream = hipStream_t;
using Event = hipEvent_t;
using Graph = hipGraph_t;
using Replay = hipGraphExec_t;
using Code = hipModule_t;
using Function = hipFunction_t;

inline constexpr Status kSuccess = hipSuccess;
inline constexpr Status kOutOfMemory = hipErrorOutOfMemory;
inline constexpr unsigned kNonBlockingStream = hipStreamNonBlocking;
inline constexpr unsigned kUntimedEvent = hipEventDisableTiming;
inline constexpr auto kThreadLocalCapture = hipStreamCaptureModeThreadLocal;

inline constexpr auto& status_text = hipGetErrorString;
inline constexpr auto& memory_info = hipMemGetInfo;
inline constexpr auto& memory_free = hipFree;
inline constexpr auto& pinned_free = hipHostFree;
inline constexpr auto& fill_words = hipMemsetD32Async;
inline constexpr auto& stream_create = hipStreamCreateWithFlags;
inline constexpr auto& stream_destroy = hipStreamDestroy;
inline constexpr auto& stream_synchronize = hipStreamSynchronize;
inline constexpr auto& stream_wait = hipStreamWaitEvent;
inline constexpr auto& event_create = hipEventCreateWithFlags;
inline constexpr auto& event_destroy = hipEventDestroy;
inline constexpr auto& event_record = hipEventRecord;
inline constexpr auto& event_synchronize = hipEventSynchronize;
inline constexpr auto& event_milliseconds = hipEventElapsedTime;
inline constexpr auto& capture_begin = hipStreamBeginCapture;
inline constexpr auto& capture_end = hipStreamEndCapture;
inline constexpr auto& graph_destroy = hipGraphDestroy;
inline constexpr auto& replay_create = hipGraphInstantiateWithFlags;
inline constexpr auto& replay_launch = hipGraphLaunch;
inline constexpr auto& replay_destroy = hipGraphExecDestroy;
inline constexpr auto& code_load = hipModuleLoadData;
inline constexpr auto& code_unload = hipModuleUnload;
inline constexpr auto& code_find = hipModuleGetFunction;

inline Status memory_allocate(Address* address, std::size_t bytes) {
  return hipMalloc(reinterpret_cast<void**>(address), bytes);
}
inline Status pinned_allocate(void** memory, std::size_t bytes, unsigned flags) {
  return hipHostMalloc(memory, bytes, flags);
}
inline Status copy_to_device(Address target, const void* source, std::size_t bytes, Stream stream) {
  return hipMemcpyAsync(target, source, bytes, hipMemcpyHostToDevice, stream);
}
inline Status copy_to_host(void* target, Address source, std::size_t bytes, Stream stream) {
  return hipMemcpyAsync(target, source, bytes, hipMemcpyDeviceToHost, stream);
}
inline Status copy_on_device(Address target, Address source, std::size_t bytes, Stream stream) {
  return hipMemcpyAsync(target, source, bytes, hipMemcpyDeviceToDevice, stream);
}

/// From ROCm 7 on an error stays until it is read, and a library would take it for its own.
inline void forget_error() { static_cast<void>(hipGetLastError()); }

/// HIP counts a grid's items in 32 bits.
inline u64 most_groups(u32 group_size) { return std::min(0x7fffffffU, 0xffffffffU / group_size); }

/// HIP documents only the block of arguments, not the pointers to each.
Status launch_function(Function function, Grid grid, u32 launches, Stream stream, auto& arguments) {
  std::size_t bytes = arguments.bytes();
  std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, arguments.block(),
                             HIP_LAUNCH_PARAM_BUFFER_SIZE, &bytes, HIP_LAUNCH_PARAM_END};
  return hipModuleLaunchKernel(function, grid.groups, launches, 1, grid.group_size, 1, 1, 0, stream,
                               nullptr, extra.data());
}

/// HIP keeps each card's context itself.
class Context {
 public:
  explicit Context(int ordinal) : ordinal_(ordinal) {}

  /// Makes the card current on this thread, and then puts back what was.
  class Scope {
   public:
    explicit Scope(const Context& context)
        : switched_(hipGetDevice(&previous_) == hipSuccess && previous_ != context.ordinal_ &&
                    hipSetDevice(context.ordinal_) == hipSuccess) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (switched_) static_cast<void>(hipSetDevice(previous_));
    }

   private:
    int previous_ = 0;
    bool switched_;
  };

 private:
  int ordinal_;
};

}  // namespace weft::gpu
