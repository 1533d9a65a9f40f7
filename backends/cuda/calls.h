// CUDA's driver API under the names that the shared host code uses.
#pragma once

#include <cuda.h>

#include "weft/backends/gpu/arguments.h"
#include "weft/runtime/kernel.h"

// From CUDA 12.8 on, this name stands for a function that older drivers lack. With it the plugin
// would fail to load before it could say that the driver is too old.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop);

namespace weft::gpu {

inline constexpr std::string_view kBackendName = "cuda";
inline constexpr const char* kCollectivesName = "NCCL";
inline constexpr const char* kCollectivesFile = "libnccl.so.2";

using Status = CUresult;
using Address = CUdeviceptr;
using Stream = CUstream;
using Event = CUevent;
using Graph = CUgraph;
using Replay = CUgraphExec;
using Code = CUmodule;
using Function = CUfunction;

inline constexpr Status kSuccess = CUDA_SUCCESS;
inline constexpr Status kOutOfMemory = CUDA_ERROR_OUT_OF_MEMORY;
inline constexpr unsigned kNonBlockingStream = CU_STREAM_NON_BLOCKING;
inline constexpr unsigned kUntimedEvent = CU_EVENT_DISABLE_TIMING;
inline constexpr auto kThreadLocalCapture = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;

inline constexpr auto& memory_info = cuMemGetInfo;
inline constexpr auto& memory_allocate = cuMemAlloc;
inline constexpr auto& memory_free = cuMemFree;
inline constexpr auto& pinned_allocate = cuMemHostAlloc;
inline constexpr auto& pinned_free = cuMemFreeHost;
inline constexpr auto& copy_to_device = cuMemcpyHtoDAsync;
inline constexpr auto& copy_to_host = cuMemcpyDtoHAsync;
inline constexpr auto& copy_on_device = cuMemcpyDtoDAsync;
inline constexpr auto& fill_words = cuMemsetD32Async;
inline constexpr auto& stream_create = cuStreamCreate;
inline constexpr auto& stream_destroy = cuStreamDestroy;
inline constexpr auto& stream_synchronize = cuStreamSynchronize;
inline constexpr auto& stream_wait = cuStreamWaitEvent;
inline constexpr auto& event_create = cuEventCreate;
inline constexpr auto& event_destroy = cuEventDestroy;
inline constexpr auto& event_record = cuEventRecord;
inline constexpr auto& event_synchronize = cuEventSynchronize;
inline constexpr auto& event_milliseconds = cuEventElapsedTime;
inline constexpr auto& capture_begin = cuStreamBeginCapture;
inline constexpr auto& capture_end = cuStreamEndCapture;
inline constexpr auto& graph_destroy = cuGraphDestroy;
inline constexpr auto& replay_create = cuGraphInstantiateWithFlags;
inline constexpr auto& replay_launch = cuGraphLaunch;
inline constexpr auto& replay_destroy = cuGraphExecDestroy;
inline constexpr auto& code_load = cuModuleLoadData;
inline constexpr auto& code_unload = cuModuleUnload;
inline constexpr auto& code_find = cuModuleGetFunction;

inline const char* status_text(Status status) {
  const char* text = nullptr;
  return cuGetErrorString(status, &text) == CUDA_SUCCESS ? text : "unknown error";
}

/// The driver API keeps no last error.
inline void forget_error() {}

inline u64 most_groups(u32) { return (u64{1} << 31) - 1; }

Status launch_function(Function function, Grid grid, u32 launches, Stream stream, auto& arguments) {
  return cuLaunchKernel(function, grid.groups, launches, 1, grid.group_size, 1, 1, 0, stream,
                        arguments.pointers(), nullptr);
}

/// A hold on a card's primary context, which is the one cuBLAS and other libraries use.
class Context {
 public:
  explicit Context(int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { cuDevicePrimaryCtxRelease(device_); }

  /// Makes the card current on this thread, and then puts back what was. If that fails, the next
  /// call says so.
  class Scope {
   public:
    explicit Scope(const Context& context)
        : pushed_(cuCtxPushCurrent(context.context_) == CUDA_SUCCESS) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      CUcontext popped = nullptr;
      if (pushed_) cuCtxPopCurrent(&popped);
    }

   private:
    bool pushed_;
  };

 private:
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace weft::gpu
