#include "weft/backends/cuda/blas_calls.h"
#include "weft/backends/plugin.h"

namespace weft::gpu {
namespace {

class Cublas final : public Blas {
 public:
  explicit Cublas(const BlasSetup& setup) : setup_(setup) {
    check_blas(WEFT_CUBLAS(cublasCreate)(&handle_), "starting cuBLAS");
  }
  ~Cublas() override { destroy_(handle_); }

  // Setting the stream resets the workspace, so it comes first.
  void bind(Stream stream) override {
    check_blas(WEFT_CUBLAS(cublasSetStream)(handle_, stream), "setting up cuBLAS");
    check_blas(WEFT_CUBLAS(cublasSetWorkspace)(handle_, setup_.workspace, setup_.workspace_bytes),
               "setting up cuBLAS");
  }

  bool rounds_factors() const override { return true; }

  void gemm(const ColumnGemm& problem) override {
    const float alpha = 1;
    const cudaDataType factors = data_type(problem.factor_type);
    check_blas(
        gemm_(handle_, operation(problem.transpose_a), operation(problem.transpose_b), problem.m,
              problem.n, problem.k, &alpha, problem.a, factors, problem.lda, problem.b, factors,
              problem.ldb, &problem.beta, problem.c, data_type(problem.result_type), problem.ldc,
              compute_type(setup_.precision, problem), CUBLAS_GEMM_DEFAULT),
        "multiplying with cuBLAS");
  }

 private:
  // The header overloads this name, so its type cannot be taken from there.
  using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                const void*, const void*, cudaDataType, int, const void*,
                                cudaDataType, int, const void*, void*, cudaDataType, int,
                                cublasComputeType_t, cublasGemmAlgo_t);

  GemmEx* gemm_ = cublas_function<GemmEx>("cublasGemmEx");
  decltype(&cublasDestroy) destroy_ = WEFT_CUBLAS(cublasDestroy);
  BlasSetup setup_;
  cublasHandle_t handle_ = nullptr;
};

int release_part(libraryPropertyType part) {
  int value = 0;
  WEFT_CUBLAS(cublasGetProperty)(part, &value);
  return value;
}

}  // namespace

void describe_cublas(Card& card, int capability) {
  if (cublas_library() == nullptr) {
    card.use_portable_gemm(
        fmt::format("no cuBLAS {} was found",
                    CUBLAS_VER_MAJOR == 12 ? "12" : fmt::format("{} or 12", CUBLAS_VER_MAJOR)));
    return;
  }
  const std::pair version{release_part(MAJOR_VERSION), release_part(MINOR_VERSION)};
  const std::string release =
      fmt::format("cuBLAS {}.{}.{}", version.first, version.second, release_part(PATCH_LEVEL));
  card.info.libraries += ", " + release;
  if (capability >= 100 && version < std::pair{12, 8}) {
    card.use_portable_gemm(fmt::format("{} lacks {}", release, card.architecture));
    return;
  }
  card.has_blas = card.has_epilogues = true;
  card.info.gemm = release;

  // Whatever a program asks of cuBLAS, 0 forbids TF32 and 1 puts it in the place of FP32.
  const std::string_view tf32_override = setting("NVIDIA_TF32_OVERRIDE");
  if (capability < 80 || tf32_override.empty()) return;
  const std::string cause = fmt::format("NVIDIA_TF32_OVERRIDE={}", tf32_override);
  card.info.gemm += " under " + cause;
  if (tf32_override == "0") {
    std::erase(card.info.precisions, Precision::tf32);
  } else {
    card.fp32_flaw = cause + " would round to TF32";
  }
}

std::unique_ptr<Blas> open_blas(const BlasSetup& setup) { return std::make_unique<Cublas>(setup); }

}  // namespace weft::gpu
