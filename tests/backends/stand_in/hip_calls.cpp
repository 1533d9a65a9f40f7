// The calls of HIP's runtime and of hipBLAS that Weft makes, on the simulator.
#include <hip/hip_runtime_api.h>
#include <hipblas/hipblas.h>

#include <cstdio>

#include "weft/tests/backends/stand_in/simulated_blas.h"

using weft::u64;
using namespace weft::stand_in;

namespace {

Simulator& gpus = simulator();

hipError_t runtime_call(const char* name, weft::FunctionRef<void()> call) {
  constexpr std::array kResults{hipSuccess, hipErrorOutOfMemory, hipErrorNoDevice,
                                hipErrorInvalidValue};
  if (gpus.current_cards.empty()) gpus.current_cards = {0};  // A thread starts on the first card.
  return kResults.at(static_cast<int>(gpus.attempt(name, call)));
}

hipblasStatus_t hipblas_call(const char* name, weft::FunctionRef<void()> call) {
  return runtime_call(name, call) == hipSuccess ? HIPBLAS_STATUS_SUCCESS
                                                : HIPBLAS_STATUS_INVALID_VALUE;
}

u64 address(const void* pointer) { return reinterpret_cast<u64>(pointer); }

int runtime_version() { return gpus.settings.version != 0 ? gpus.settings.version : 60'241'134; }

std::string architecture() {
  return gpus.settings.architecture.empty() ? WEFT_BUILT_AMD_CARD : gpus.settings.architecture;
}

bool code_holds(void* code, const std::string& text) {
  return gpus.get<Code>(code)->module->hip_code_object.find(text) != std::string_view::npos;
}

void launch_with_block(void* function, weft::Grid grid, void* stream, void** extra) {
  rule(extra != nullptr && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
           extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END,
       "arguments come as a block, its size and an end mark, in this order");
  rule(grid.groups * grid.group_size < (u64{1} << 32), "a grid has fewer than 2^32 items");
  std::size_t used = 0;
  gpus.launch(function, grid, stream, [&](std::size_t bytes) {
    used = weft::round_up(used, bytes) + bytes;
    return static_cast<char*>(extra[1]) + used - bytes;
  });
  rule(used == *static_cast<std::size_t*>(extra[3]), "the block must have the kernel's layout");
}

}  // namespace

#define RUNTIME(...)                                     \
  {                                                      \
    return runtime_call(__func__, [&] { __VA_ARGS__; }); \
  }
#define HIPBLAS(...)                                     \
  {                                                      \
    return hipblas_call(__func__, [&] { __VA_ARGS__; }); \
  }

// clang-format off
const char* hipGetErrorString(hipError_t) { return "refused by the stand-in"; }
hipError_t hipRuntimeGetVersion(int* version) RUNTIME(*version = runtime_version())
hipError_t hipGetDeviceCount(int* count) RUNTIME(*count = gpus.count_cards())
hipError_t hipGetDevice(int* card) RUNTIME(*card = gpus.current_card())
hipError_t hipSetDevice(int card) RUNTIME(gpus.check_card(card); gpus.current_cards = {card})
hipError_t hipDeviceGetPCIBusId(char* id, int size, int) RUNTIME(snprintf(id, size, "none"))
hipError_t hipGetDeviceProperties(hipDeviceProp_t* card, int ordinal) RUNTIME(
    gpus.check_card(ordinal);
    snprintf(card->name, sizeof card->name, "stand-in");
    snprintf(card->gcnArchName, sizeof card->gcnArchName, "%s:xnack-", architecture().c_str());
    card->totalGlobalMem = gpus.settings.memory_bytes;
    card->multiProcessorCount = 104)

hipError_t hipMemGetInfo(size_t* free, size_t* total)
    RUNTIME(*free = gpus.free_bytes(); *total = gpus.settings.memory_bytes)
hipError_t hipMalloc(void** memory, size_t bytes)
    RUNTIME(*memory = reinterpret_cast<void*>(gpus.allocate(bytes)))
hipError_t hipFree(void* memory) RUNTIME(gpus.free(address(memory)))
hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) RUNTIME(*memory = gpus.pin(bytes))
hipError_t hipHostFree(void* memory) RUNTIME(gpus.destroy<Pinned>(memory))
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) RUNTIME(
    if (kind == hipMemcpyHostToDevice) return gpus.upload(address(to), from, bytes, stream);
    if (kind == hipMemcpyDeviceToHost) return gpus.download(to, address(from), bytes, stream);
    gpus.copy(address(to), address(from), bytes, stream))
hipError_t hipMemsetD32Async(hipDeviceptr_t to, int pattern, size_t words, hipStream_t stream)
    RUNTIME(gpus.fill(address(to), pattern, words, stream))

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned)
    RUNTIME(*stream = static_cast<hipStream_t>(gpus.create<Stream>()))
hipError_t hipStreamDestroy(hipStream_t stream) RUNTIME(gpus.destroy<Stream>(stream))
hipError_t hipStreamSynchronize(hipStream_t stream) RUNTIME(gpus.synchronize(stream))
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned)
    RUNTIME(gpus.wait(stream, event))
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags)
    RUNTIME(*event = static_cast<hipEvent_t>(gpus.create_event(!(flags & hipEventDisableTiming))))
hipError_t hipEventDestroy(hipEvent_t event) RUNTIME(gpus.destroy<Event>(event))
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) RUNTIME(gpus.record(event, stream))
hipError_t hipEventSynchronize(hipEvent_t event) RUNTIME(gpus.wait_on_host(event))
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop)
    RUNTIME(*milliseconds = gpus.milliseconds(start, stop))

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) RUNTIME(
    rule(runtime_version() >= 60'000'000, "ROCm 5 must not be asked to capture");
    gpus.begin_capture(stream))
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph)
    RUNTIME(*graph = static_cast<hipGraph_t>(gpus.end_capture(stream)))
hipError_t hipGraphDestroy(hipGraph_t graph) RUNTIME(gpus.destroy<Graph>(graph))
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* replay, hipGraph_t graph,
                                        unsigned long long)
    RUNTIME(*replay = static_cast<hipGraphExec_t>(gpus.instantiate(graph)))
hipError_t hipGraphLaunch(hipGraphExec_t replay, hipStream_t stream)
    RUNTIME(gpus.replay(replay, stream))
hipError_t hipGraphExecDestroy(hipGraphExec_t replay) RUNTIME(gpus.destroy<Replay>(replay))

hipError_t hipModuleLoadData(hipModule_t* code, const void* image) RUNTIME(
    *code = static_cast<hipModule_t>(gpus.load(image, &weft::Module::hip_code_object));
    rule(code_holds(*code, architecture()), "a bundle must have code for the card"))
hipError_t hipModuleUnload(hipModule_t code) RUNTIME(gpus.destroy<Code>(code))
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t code, const char* name) RUNTIME(
    rule(code_holds(code, std::string(name) + ".kd"), "hipcc must have emitted the kernel");
    *function = static_cast<hipFunction_t>(gpus.find_function(code, name)))
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups, unsigned groups_y,
                                 unsigned groups_z, unsigned items, unsigned items_y,
                                 unsigned items_z, unsigned, hipStream_t stream, void** arguments,
                                 void** extra) RUNTIME(
    rule(groups_y * groups_z * items_y * items_z == 1, "the dialect has one dimension");
    rule(arguments == nullptr, "HIP does not document pointers to arguments");
    launch_with_block(function, {groups, items}, stream, extra))

const char* hipblasStatusToString(hipblasStatus_t) { return "refused by the stand-in"; }
hipblasStatus_t hipblasCreate(hipblasHandle_t* handle)
    HIPBLAS(gpus.outside_capture(); *handle = gpus.create<Blas>())
hipblasStatus_t hipblasDestroy(hipblasHandle_t handle) HIPBLAS(gpus.destroy<Blas>(handle))
hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream)
    HIPBLAS(gpus.get<Blas>(handle)->stream = stream)
hipblasStatus_t hipblasSetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t mode)
    HIPBLAS(gpus.get<Blas>(handle)->allows_atomics = mode == HIPBLAS_ATOMICS_ALLOWED)
hipblasStatus_t hipblasSgemm(hipblasHandle_t handle, hipblasOperation_t a_op,
                             hipblasOperation_t b_op, int m, int n, int k, const float* alpha,
                             const float* a, int lda, const float* b, int ldb, const float* beta,
                             float* c, int ldc) HIPBLAS(
    const auto blas = gpus.get<Blas>(handle);
    rule(!blas->allows_atomics, "atomics make results differ between runs");
    blas->gemm(m, n, k, *alpha, {a, lda, a_op == HIPBLAS_OP_T}, {b, ldb, b_op == HIPBLAS_OP_T},
               *beta, {c, ldc}, weft::Precision::fp32))
    // clang-format on
