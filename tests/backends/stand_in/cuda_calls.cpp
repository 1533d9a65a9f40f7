// The calls of CUDA's driver and of cuBLAS that Weft makes, on the simulator.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>

#include <cstdio>

#include "weft/backends/plugin.h"
#include "weft/tests/backends/stand_in/simulated_blas.h"

using weft::Precision;
using namespace weft::stand_in;

namespace {

Simulator& gpus = simulator();
bool started = false;

CUresult driver_call(const char* name, weft::FunctionRef<void()> call) {
  constexpr std::array kResults{CUDA_SUCCESS,
                                CUDA_ERROR_OUT_OF_MEMORY,
                                CUDA_ERROR_NO_DEVICE,
                                CUDA_ERROR_INVALID_VALUE,
                                CUDA_ERROR_NOT_SUPPORTED,
                                CUDA_ERROR_LAUNCH_FAILED};
  return kResults.at(static_cast<int>(gpus.attempt(name, [&] {
    rule(started, "cuInit comes first");
    call();
  })));
}

cublasStatus_t cublas_call(const char* name, weft::FunctionRef<void()> call) {
  return driver_call(name, call) == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS
                                                 : CUBLAS_STATUS_INVALID_VALUE;
}

const char* explain(CUresult result) {
  if (result == CUDA_ERROR_LAUNCH_FAILED) return gpus.kernel_fault.c_str();
  if (result == CUDA_ERROR_INVALID_VALUE) return gpus.broken_rules.back().c_str();
  return "refused by the stand-in";
}

int capability() {
  return gpus.settings.architecture.empty() ? 120 : std::stoi(gpus.settings.architecture.substr(3));
}

Precision stored_as(cudaDataType type) {
  rule(type != CUDA_R_16BF || capability() >= 80, "BF16 needs sm_80");
  if (type == CUDA_R_32F) return Precision::fp32;
  return type == CUDA_R_16F ? Precision::fp16 : Precision::bf16;
}

Precision precision_of(cublasComputeType_t type) {
  rule(capability() < 100 || gpus.settings.blas_version >= std::array{12, 8, 0},
       "Blackwell needs cuBLAS 12.8");
  const std::string_view tf32_override = weft::setting("NVIDIA_TF32_OVERRIDE");
  if (type == CUBLAS_COMPUTE_32F) return tf32_override == "1" ? Precision::tf32 : Precision::fp32;
  if (type == CUBLAS_COMPUTE_32F_FAST_TF32 && tf32_override == "0") return Precision::fp32;
  if (type == CUBLAS_COMPUTE_32F_FAST_16F) return Precision::fp16;
  rule(capability() >= 80, "TF32 and BF16 need sm_80");
  if (type == CUBLAS_COMPUTE_32F_FAST_TF32) return Precision::tf32;
  rule(type == CUBLAS_COMPUTE_32F_FAST_16BF, "FP32 matrices need a 32F compute type");
  return Precision::bf16;
}

}  // namespace

#define DRIVER(...)                                     \
  {                                                     \
    return driver_call(__func__, [&] { __VA_ARGS__; }); \
  }
#define CUBLAS(...)                                     \
  {                                                     \
    return cublas_call(__func__, [&] { __VA_ARGS__; }); \
  }

// clang-format off
CUresult cuInit(unsigned flags) {
  started = true;
  DRIVER(rule(flags == 0, "flags must be 0"); gpus.count_cards())
}
CUresult cuGetErrorString(CUresult result, const char** text) DRIVER(*text = explain(result))
CUresult cuDriverGetVersion(int* version)
    DRIVER(*version = gpus.settings.version != 0 ? gpus.settings.version : CUDA_VERSION)
CUresult cuDeviceGetCount(int* count) DRIVER(*count = gpus.count_cards())
CUresult cuDeviceGet(CUdevice* device, int ordinal)
    DRIVER(gpus.check_card(ordinal); *device = ordinal)
CUresult cuDeviceGetName(char* name, int size, CUdevice) DRIVER(snprintf(name, size, "stand-in"))
CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice) DRIVER(snprintf(id, size, "none"))
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) DRIVER(*bytes = gpus.settings.memory_bytes)
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice card) DRIVER(
    *value = std::map<CUdevice_attribute, int>{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability() / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability() % 10},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, card < gpus.settings.integrated_cards},
        {CU_DEVICE_ATTRIBUTE_NUMA_CONFIG, CU_DEVICE_NUMA_CONFIG_NONE},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132}}.at(attribute))

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device)
    DRIVER(++gpus.context_holds; *context = reinterpret_cast<CUcontext>(std::intptr_t{device} + 1))
CUresult cuDevicePrimaryCtxRelease(CUdevice)
    DRIVER(rule(gpus.context_holds-- > 0, "a context must be held"))
CUresult cuCtxPushCurrent(CUcontext context) DRIVER(
    rule(gpus.context_holds > 0, "a context must be held");
    gpus.current_cards.push_back(reinterpret_cast<std::intptr_t>(context) - 1))
CUresult cuCtxPopCurrent(CUcontext*) DRIVER(
    rule(!gpus.current_cards.empty(), "a card must be current");
    gpus.current_cards.pop_back())

CUresult cuMemGetInfo(size_t* free, size_t* total)
    DRIVER(*free = gpus.free_bytes(); *total = gpus.settings.memory_bytes)
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) DRIVER(*address = gpus.allocate(bytes))
CUresult cuMemFree(CUdeviceptr address) DRIVER(gpus.free(address))
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) DRIVER(*memory = gpus.pin(bytes))
CUresult cuMemFreeHost(void* memory) DRIVER(gpus.destroy<Pinned>(memory))
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream)
    DRIVER(gpus.upload(to, from, bytes, stream))
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream)
    DRIVER(gpus.download(to, from, bytes, stream))
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
    DRIVER(gpus.copy(to, from, bytes, stream))
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned pattern, size_t words, CUstream stream)
    DRIVER(gpus.fill(to, pattern, words, stream))

CUresult cuStreamCreate(CUstream* stream, unsigned)
    DRIVER(*stream = static_cast<CUstream>(gpus.create<Stream>()))
CUresult cuStreamDestroy(CUstream stream) DRIVER(gpus.destroy<Stream>(stream))
CUresult cuStreamSynchronize(CUstream stream) DRIVER(gpus.synchronize(stream))
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned)
    DRIVER(gpus.wait(stream, event))
CUresult cuEventCreate(CUevent* event, unsigned flags)
    DRIVER(*event = static_cast<CUevent>(gpus.create_event(!(flags & CU_EVENT_DISABLE_TIMING))))
CUresult cuEventDestroy(CUevent event) DRIVER(gpus.destroy<Event>(event))
CUresult cuEventRecord(CUevent event, CUstream stream) DRIVER(gpus.record(event, stream))
CUresult cuEventSynchronize(CUevent event) DRIVER(gpus.wait_on_host(event))
#undef cuEventElapsedTime  // Drivers before CUDA 12.8 have only the first version.
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop)
    DRIVER(*milliseconds = gpus.milliseconds(start, stop))

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode)
    DRIVER(gpus.begin_capture(stream))
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph)
    DRIVER(*graph = static_cast<CUgraph>(gpus.end_capture(stream)))
CUresult cuGraphDestroy(CUgraph graph) DRIVER(gpus.destroy<Graph>(graph))
CUresult cuGraphInstantiateWithFlags(CUgraphExec* replay, CUgraph graph, unsigned long long)
    DRIVER(*replay = static_cast<CUgraphExec>(gpus.instantiate(graph)))
CUresult cuGraphLaunch(CUgraphExec replay, CUstream stream) DRIVER(gpus.replay(replay, stream))
CUresult cuGraphExecDestroy(CUgraphExec replay) DRIVER(gpus.destroy<Replay>(replay))

CUresult cuModuleLoadData(CUmodule* code, const void* image) DRIVER(
    rule(*static_cast<const weft::u32*>(image) == 0xba55ed50, "an image must be a fatbin");
    *code = static_cast<CUmodule>(gpus.load(image)))
CUresult cuModuleUnload(CUmodule code) DRIVER(gpus.destroy<Code>(code))
CUresult cuModuleGetFunction(CUfunction* function, CUmodule code, const char* name)
    DRIVER(*function = static_cast<CUfunction>(gpus.find_function(code, name)))
CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned items, unsigned items_y, unsigned items_z, unsigned,
                        CUstream stream, void** arguments, void** extra) DRIVER(
    rule(groups_z * items_y * items_z == 1, "only a shared launch has a second axis");
    rule(arguments != nullptr && extra == nullptr, "arguments come in one way only");
    gpus.launch(function, {groups, items}, groups_y, stream, [&](size_t) { return *arguments++; }))

const char* cublasGetStatusString(cublasStatus_t) { return "refused by the stand-in"; }
cublasStatus_t cublasGetProperty(libraryPropertyType part, int* value)
    CUBLAS(*value = gpus.settings.blas_version.at(part))
cublasStatus_t cublasCreate(cublasHandle_t* handle)
    CUBLAS(gpus.outside_capture(); *handle = static_cast<cublasHandle_t>(gpus.create<Blas>()))
cublasStatus_t cublasDestroy(cublasHandle_t handle) CUBLAS(gpus.destroy<Blas>(handle))
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) CUBLAS(
    gpus.get<Blas>(handle)->stream = stream;
    gpus.get<Blas>(handle)->has_workspace = false)
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) CUBLAS(
    rule(reinterpret_cast<weft::u64>(workspace) % 256 == 0, "a workspace is aligned to 256 bytes");
    gpus.resolve(reinterpret_cast<weft::u64>(workspace), bytes);
    gpus.get<Blas>(handle)->has_workspace = true)
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op,
                            int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda,
                            const void* b, cudaDataType b_type, int ldb, const void* beta,
                            void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute_type, cublasGemmAlgo_t) CUBLAS(
    const auto blas = gpus.get<Blas>(handle);
    blas->gemm({m, n, k, *static_cast<const float*>(alpha),
                {a, lda, a_op == CUBLAS_OP_T, stored_as(a_type)},
                {b, ldb, b_op == CUBLAS_OP_T, stored_as(b_type)}, *static_cast<const float*>(beta),
                {c, ldc, false, stored_as(c_type)}, precision_of(compute_type)}))

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle)
    CUBLAS(gpus.outside_capture(); *handle = static_cast<cublasLtHandle_t>(gpus.create<Blas>()))
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) CUBLAS(gpus.destroy<Blas>(handle))
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t ld) CUBLAS(
    *layout = static_cast<cublasLtMatrixLayout_t>(create_layout(stored_as(type), rows, columns, ld)))
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout)
    CUBLAS(gpus.destroy<LtLayout>(layout))
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t type,
                                        cudaDataType_t scale_type) CUBLAS(
    rule(scale_type == CUDA_R_32F, "alpha and beta are FP32");
    *product = static_cast<cublasLtMatmulDesc_t>(gpus.create<LtProduct>());
    gpus.get<LtProduct>(*product)->precision = precision_of(type))
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product)
    CUBLAS(gpus.destroy<LtProduct>(product))
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) CUBLAS(
    LtProduct& product = *gpus.get<LtProduct>(handle);
    if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) {
      product.bias = attribute_value<const void*>(value, bytes);
    } else if (const auto word = attribute_value<int>(value, bytes);
               attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) {
      product.relu = word == CUBLASLT_EPILOGUE_RELU_BIAS;
      product.has_bias = product.relu || word == CUBLASLT_EPILOGUE_BIAS;
    } else {
      (attribute == CUBLASLT_MATMUL_DESC_TRANSA ? product.transpose_a : product.transpose_b) =
          word == CUBLAS_OP_T;
    })
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference)
    CUBLAS(*preference = static_cast<cublasLtMatmulPreference_t>(gpus.create<LtPreference>()))
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference)
    CUBLAS(gpus.destroy<LtPreference>(preference))
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) CUBLAS(
    LtLimits& limits = *gpus.get<LtPreference>(preference);
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
      limits.workspace_bytes = attribute_value<uint64_t>(value, bytes);
    } else {
      limits.alignments.at(attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES) =
          attribute_value<uint32_t>(value, bytes);
    })
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t handle, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
    cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t preference, int,
    cublasLtMatmulHeuristicResult_t results[], int* found)
    CUBLAS(*found = choose_algorithm(handle, preference, &results->algo))
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm,
                              void* workspace, size_t bytes, cudaStream_t stream) CUBLAS(
    lt_multiply(handle, product, alpha, beta,
                {{{a, a_layout}, {b, b_layout}, {c, c_layout}, {d, d_layout}}}, algorithm,
                workspace, bytes, stream))
    // clang-format on
