#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "weft/backends/hip/blas_calls.h"

namespace weft::gpu {
namespace {

/// A library whose kernels lie in files, one set for each architecture.
struct TensileLibrary {
  const char* folder;    ///< Beside the library.
  const char* variable;  ///< Names another folder.
  const char* function;  ///< Any that it exports.
};

constexpr TensileLibrary kRocblas{"rocblas", "ROCBLAS_TENSILE_LIBPATH", "rocblas_create_handle"};
constexpr TensileLibrary kHipblasLt{"hipblaslt", "HIPBLASLT_TENSILE_LIBPATH", "hipblasLtCreate"};

std::filesystem::path kernel_folder(const TensileLibrary& library) {
  if (const char* named = std::getenv(library.variable)) return named;
  Dl_info file{};
  const void* symbol = dlsym(RTLD_DEFAULT, library.function);
  if (symbol == nullptr || dladdr(symbol, &file) == 0) return {};
  return std::filesystem::path(file.dli_fname).parent_path() / library.folder;
}

/// On a card that it has no kernels for, rocBLAS aborts the process and hipBLASLt prints errors.
/// Neither has a call that tells.
bool has_kernels(const TensileLibrary& library, const std::string& architecture) {
  std::error_code error;
  std::filesystem::recursive_directory_iterator file(
      kernel_folder(library), std::filesystem::directory_options::follow_directory_symlink, error);
  for (; !error && file != end(file); file.increment(error)) {
    const std::string name = file->path().filename();
    if (name.starts_with("TensileLibrary") && name.find(architecture) != name.npos) return true;
  }
  return false;
}

class Hipblas final : public Blas {
 public:
  explicit Hipblas(const BlasSetup& setup) : setup_(setup) {
    check_blas(hipblasCreate(&handle_), "starting hipBLAS");
  }
  ~Hipblas() override { hipblasDestroy(handle_); }

  void bind(Stream stream) override {
    constexpr std::string_view kAction = "setting up hipBLAS";
    check_blas(hipblasSetStream(handle_, stream), kAction);
    // Before ROCm 7 they are allowed, and make sums differ from run to run.
    check_blas(hipblasSetAtomicsMode(handle_, HIPBLAS_ATOMICS_NOT_ALLOWED), kAction);
#if hipblasVersionMajor >= 3  // Before, products stay within a workspace made at the start.
    check_blas(hipblasSetWorkspace(handle_, setup_.workspace, setup_.workspace_bytes), kAction);
#endif
  }

  bool rounds_factors() const override { return false; }

  void gemm(const ColumnGemm& problem) override {
    const float alpha = 1;
    const auto factors = data_type(problem.factor_type);
    check_blas(
        hipblasGemmEx(handle_, operation(problem.transpose_a), operation(problem.transpose_b),
                      problem.m, problem.n, problem.k, &alpha, problem.a, factors, problem.lda,
                      problem.b, factors, problem.ldb, &problem.beta, problem.c,
                      data_type(problem.result_type), problem.ldc,
                      compute_type(setup_.precision, problem), HIPBLAS_GEMM_DEFAULT),
        "multiplying with hipBLAS");
  }

 private:
  BlasSetup setup_;
  hipblasHandle_t handle_ = nullptr;
};

}  // namespace

void describe_blas(Card& card) {
  const std::string release = fmt::format("hipBLAS {}.{}.{}", hipblasVersionMajor,
                                          hipblasVersionMinor, hipblasVersionPatch);
  card.info.libraries += ", " + release;
  card.has_blas = has_kernels(kRocblas, card.architecture);
  if (!card.has_blas) {
    card.use_portable_gemm("rocBLAS lacks " + card.architecture);
    return;
  }
  // rocBLAS's own default from the MI300 on. It cannot grow a workspace that it was given.
  if (card.architecture.starts_with("gfx9") && card.architecture >= "gfx94") {
    card.workspace_bytes = u64{128} << 20;
  }
  card.has_epilogues = WEFT_WITH_HIPBLASLT && has_kernels(kHipblasLt, card.architecture);
  card.info.gemm = release + (card.has_epilogues ? " and hipBLASLt" : "");
}

std::unique_ptr<Blas> open_blas(const BlasSetup& setup) { return std::make_unique<Hipblas>(setup); }

#if !WEFT_WITH_HIPBLASLT
std::unique_ptr<Epilogues> open_epilogues(const BlasSetup&) { return nullptr; }
#endif

}  // namespace weft::gpu
