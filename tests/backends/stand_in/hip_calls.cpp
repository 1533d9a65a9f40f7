// The calls of HIP's runtime and of hipBLAS that Weft makes, on the simulator.
#include <hip/hip_runtime_api.h>
#include <hipblaslt/hipblaslt.h>

#include <cstdio>

#include "weft/tests/backends/stand_in/simulated_blas.h"

using weft::Precision;
using weft::u64;
using namespace weft::stand_in;

namespace {

Simulator& gpus = simulator();

hipError_t runtime_call(const char* name, weft::FunctionRef<void()> call) {
  constexpr std::array kResults{hipSuccess,           hipErrorOutOfMemory,  hipErrorNoDevice,
                                hipErrorInvalidValue, hipErrorNotSupported, hipErrorLaunchFailure};
  if (gpus.current_cards.empty()) gpus.current_cards = {0};  // A thread starts on the first card.
  const hipError_t result = kResults.at(static_cast<int>(gpus.attempt(name, call)));
  gpus.error_unread = gpus.error_unread || result != hipSuccess;
  return result;
}

hipblasStatus_t hipblas_call(const char* name, weft::FunctionRef<void()> call) {
  return runtime_call(name, call) == hipSuccess ? HIPBLAS_STATUS_SUCCESS
                                                : HIPBLAS_STATUS_INVALID_VALUE;
}

void require_no_stale_error() {
  rule(!gpus.error_unread, "a library takes an error that nobody read for its own");
}

Precision stored_as(hipDataType type) {
  if (type == HIP_R_32F) return Precision::fp32;
  return type == HIP_R_16F ? Precision::fp16 : Precision::bf16;
}

u64 address(const void* pointer) { return reinterpret_cast<u64>(pointer); }

int runtime_version() { return gpus.settings.version != 0 ? gpus.settings.version : 60'241'134; }

std::string architecture() {
  return gpus.settings.architecture.empty() ? WEFT_BUILT_AMD_CARD : gpus.settings.architecture;
}

bool code_holds(void* code, const std::string& text) {
  const std::string_view bundle = gpus.get<Code>(code)->image;
  return bundle.starts_with("CCOB") || bundle.find(text) != std::string_view::npos;
}

void launch_with_block(void* function, weft::Grid grid, unsigned height, void* stream,
                       void** extra) {
  rule(extra != nullptr && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
           extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END,
       "arguments come as a block, its size and an end mark, in this order");
  rule(grid.groups * grid.group_size < (u64{1} << 32), "a grid has fewer than 2^32 items");
  std::size_t used = 0;
  gpus.launch(function, grid, height, stream, [&](std::size_t bytes) {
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
hipError_t hipGetLastError() RUNTIME(gpus.error_unread = false)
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
    card->integrated = ordinal < gpus.settings.integrated_cards ? 1 : 0;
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
    *code = static_cast<hipModule_t>(gpus.load(image));
    rule(code_holds(*code, architecture()), "a bundle must have code for the card"))
hipError_t hipModuleUnload(hipModule_t code) RUNTIME(gpus.destroy<Code>(code))
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t code, const char* name) RUNTIME(
    rule(code_holds(code, std::string(name) + ".kd"), "hipcc must have emitted the kernel");
    *function = static_cast<hipFunction_t>(gpus.find_function(code, name)))
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups, unsigned groups_y,
                                 unsigned groups_z, unsigned items, unsigned items_y,
                                 unsigned items_z, unsigned, hipStream_t stream, void** arguments,
                                 void** extra) RUNTIME(
    rule(groups_z * items_y * items_z == 1, "only a shared launch has a second axis");
    rule(arguments == nullptr, "HIP does not document pointers to arguments");
    launch_with_block(function, {groups, items}, groups_y, stream, extra))

const char* hipblasStatusToString(hipblasStatus_t) { return "refused by the stand-in"; }
hipblasStatus_t hipblasCreate(hipblasHandle_t* handle)
    HIPBLAS(gpus.outside_capture(); *handle = gpus.create<Blas>())
hipblasStatus_t hipblasDestroy(hipblasHandle_t handle) HIPBLAS(gpus.destroy<Blas>(handle))
hipblasStatus_t hipblasSetStream(hipblasHandle_t handle, hipStream_t stream)
    HIPBLAS(gpus.get<Blas>(handle)->stream = stream)
hipblasStatus_t hipblasSetAtomicsMode(hipblasHandle_t handle, hipblasAtomicsMode_t mode)
    HIPBLAS(gpus.get<Blas>(handle)->allows_atomics = mode == HIPBLAS_ATOMICS_ALLOWED)
hipblasStatus_t hipblasSetWorkspace(hipblasHandle_t handle, void* workspace, size_t bytes) HIPBLAS(
    rule(bytes >= u64{architecture() == "gfx942" ? 128U : 32U} << 20,
         "a workspace must be as large as rocBLAS's own");
    gpus.resolve(address(workspace), bytes);
    gpus.get<Blas>(handle)->has_workspace = true)
hipblasStatus_t hipblasGemmEx(hipblasHandle_t handle, hipblasOperation_t a_op,
                              hipblasOperation_t b_op, int m, int n, int k, const void* alpha,
                              const void* a, hipDataType a_type, int lda,
                              const void* b, hipDataType b_type, int ldb, const void* beta,
                              void* c, hipDataType c_type, int ldc, hipblasComputeType_t,
                              hipblasGemmAlgo_t) HIPBLAS(
    require_no_stale_error();
    const auto blas = gpus.get<Blas>(handle);
    rule(!blas->allows_atomics, "atomics make results differ between runs");
    blas->gemm({m, n, k, *static_cast<const float*>(alpha),
                {a, lda, a_op == HIPBLAS_OP_T, stored_as(a_type)},
                {b, ldb, b_op == HIPBLAS_OP_T, stored_as(b_type)}, *static_cast<const float*>(beta),
                {c, ldc, false, stored_as(c_type)}, Precision::fp32}))

hipblasStatus_t hipblasLtCreate(hipblasLtHandle_t* handle)
    HIPBLAS(gpus.outside_capture(); *handle = gpus.create<Blas>())
hipblasStatus_t hipblasLtDestroy(hipblasLtHandle_t handle) HIPBLAS(gpus.destroy<Blas>(handle))
hipblasStatus_t hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t* layout, hipDataType type,
                                            uint64_t rows, uint64_t columns, int64_t ld)
    HIPBLAS(*layout = create_layout(stored_as(type), rows, columns, ld))
hipblasStatus_t hipblasLtMatrixLayoutDestroy(hipblasLtMatrixLayout_t layout)
    HIPBLAS(gpus.destroy<LtLayout>(layout))
hipblasStatus_t hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t* product, hipblasComputeType_t,
                                          hipDataType scale_type) HIPBLAS(
    rule(scale_type == HIP_R_32F, "alpha and beta are FP32");
    *product = gpus.create<LtProduct>())
hipblasStatus_t hipblasLtMatmulDescDestroy(hipblasLtMatmulDesc_t product)
    HIPBLAS(gpus.destroy<LtProduct>(product))
hipblasStatus_t hipblasLtMatmulDescSetAttribute(hipblasLtMatmulDesc_t handle,
                                                hipblasLtMatmulDescAttributes_t attribute,
                                                const void* value, size_t bytes) HIPBLAS(
    LtProduct& product = *gpus.get<LtProduct>(handle);
    if (attribute == HIPBLASLT_MATMUL_DESC_BIAS_POINTER) {
      product.bias = attribute_value<const void*>(value, bytes);
    } else if (const auto word = attribute_value<int>(value, bytes);
               attribute == HIPBLASLT_MATMUL_DESC_EPILOGUE) {
      product.relu = word == HIPBLASLT_EPILOGUE_RELU_BIAS;
      product.has_bias = product.relu || word == HIPBLASLT_EPILOGUE_BIAS;
    } else {
      (attribute == HIPBLASLT_MATMUL_DESC_TRANSA ? product.transpose_a : product.transpose_b) =
          word == HIPBLAS_OP_T;
    })
hipblasStatus_t hipblasLtMatmulPreferenceCreate(hipblasLtMatmulPreference_t* preference) HIPBLAS(
    *preference = gpus.create<LtPreference>();
    gpus.get<LtPreference>(*preference)->alignments.fill(4))
hipblasStatus_t hipblasLtMatmulPreferenceDestroy(hipblasLtMatmulPreference_t preference)
    HIPBLAS(gpus.destroy<LtPreference>(preference))
hipblasStatus_t hipblasLtMatmulPreferenceSetAttribute(hipblasLtMatmulPreference_t preference,
                                                      hipblasLtMatmulPreferenceAttributes_t,
                                                      const void* value, size_t bytes) HIPBLAS(
    gpus.get<LtPreference>(preference)->workspace_bytes = attribute_value<uint64_t>(value, bytes))
hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(
    hipblasLtHandle_t handle, hipblasLtMatmulDesc_t, hipblasLtMatrixLayout_t,
    hipblasLtMatrixLayout_t, hipblasLtMatrixLayout_t, hipblasLtMatrixLayout_t,
    hipblasLtMatmulPreference_t preference, int, hipblasLtMatmulHeuristicResult_t* results,
    int* found) HIPBLAS(*found = choose_algorithm(handle, preference, &results->algo))
hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t handle, hipblasLtMatmulDesc_t product,
                                const void* alpha, const void* a, hipblasLtMatrixLayout_t a_layout,
                                const void* b, hipblasLtMatrixLayout_t b_layout, const void* beta,
                                const void* c, hipblasLtMatrixLayout_t c_layout, void* d,
                                hipblasLtMatrixLayout_t d_layout,
                                const hipblasLtMatmulAlgo_t* algorithm, void* workspace,
                                size_t bytes, hipStream_t stream) HIPBLAS(
    require_no_stale_error();
    auto& streams = gpus.get<Blas>(handle)->streams_served;
    streams.insert(gpus.get<Stream>(stream));
    rule(streams.size() <= 64, "a hipBLASLt handle serves 64 streams in its life");
    lt_multiply(handle, product, alpha, beta,
                {{{a, a_layout}, {b, b_layout}, {c, c_layout}, {d, d_layout}}}, algorithm,
                workspace, bytes, stream))
    // clang-format on
