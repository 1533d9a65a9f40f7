// Products with a bias and ReLU, by cuBLASLt or hipBLASLt, which differ in little but their prefix.
#ifdef WEFT_VENDOR_HIP
#include "weft/backends/hip/lt_calls.h"
#else
#include "weft/backends/cuda/lt_calls.h"
#endif

namespace weft::gpu {
namespace {

constexpr std::string_view kPlanning = "planning a product with a bias";

/// Calls a function whose first parameter receives the handle.
template <class Handle>
auto owned_by_lt(auto& create, auto& destroy, auto... arguments) {
  Handle handle = nullptr;
  check_blas(create(&handle, arguments...), kPlanning);
  return std::shared_ptr<std::remove_pointer_t<Handle>>(handle, &destroy);
}

auto layout_of(auto type, int rows, int columns, int leading_dimension, bool transposed) {
  if (transposed) std::swap(rows, columns);
  return owned_by_lt<WEFT_LT_TYPE(MatrixLayout)>(WEFT_LT(MatrixLayoutCreate),
                                                 WEFT_LT(MatrixLayoutDestroy), type, rows, columns,
                                                 leading_dimension);
}

class LtEpilogues final : public Epilogues {
 public:
  explicit LtEpilogues(const BlasSetup& setup) : setup_(setup) {
    check_blas(WEFT_LT(Create)(&handle_), "starting the products with a bias");
  }
  ~LtEpilogues() override { destroy_(handle_); }

  // The libraries remember their heuristics' answers, and a graph asks only once.
  std::function<void(Stream)> plan(const ColumnGemm& problem, const void* bias,
                                   bool relu) override {
    const auto product = owned_by_lt<WEFT_LT_TYPE(MatmulDesc)>(
        WEFT_LT(MatmulDescCreate), WEFT_LT(MatmulDescDestroy),
        compute_type(setup_.precision, problem), data_type(ElementType::fp32));
    const auto set = [&](auto attribute, const auto& value) {
      check_blas(WEFT_LT(MatmulDescSetAttribute)(product.get(), attribute, &value, sizeof value),
                 kPlanning);
    };
    set(WEFT_LT_CONSTANT(MATMUL_DESC_TRANSA), operation(problem.transpose_a));
    set(WEFT_LT_CONSTANT(MATMUL_DESC_TRANSB), operation(problem.transpose_b));
    set(WEFT_LT_CONSTANT(MATMUL_DESC_EPILOGUE),
        relu ? WEFT_LT_CONSTANT(EPILOGUE_RELU_BIAS) : WEFT_LT_CONSTANT(EPILOGUE_BIAS));
    set(WEFT_LT_CONSTANT(MATMUL_DESC_BIAS_POINTER), bias);

    const auto factors = data_type(problem.factor_type);
    const auto a = layout_of(factors, problem.m, problem.k, problem.lda, problem.transpose_a);
    const auto b = layout_of(factors, problem.k, problem.n, problem.ldb, problem.transpose_b);
    const auto c =
        layout_of(data_type(problem.result_type), problem.m, problem.n, problem.ldc, false);

    const auto limits = owned_by_lt<WEFT_LT_TYPE(MatmulPreference)>(
        WEFT_LT(MatmulPreferenceCreate), WEFT_LT(MatmulPreferenceDestroy));
    const auto limit = [&](auto attribute, const auto& value) {
      check_blas(
          WEFT_LT(MatmulPreferenceSetAttribute)(limits.get(), attribute, &value, sizeof value),
          kPlanning);
    };
    limit(WEFT_LT_CONSTANT(MATMUL_PREF_MAX_WORKSPACE_BYTES), setup_.workspace_bytes);
    state_alignments(problem, limit);

    WEFT_LT_TYPE(MatmulHeuristicResult) best{};
    int found = 0;
    const auto status = WEFT_LT(MatmulAlgoGetHeuristic)(
        handle_, product.get(), a.get(), b.get(), c.get(), c.get(), limits.get(), 1, &best, &found);
    // The two say "no kernel for this" in several ways. A real fault shows in the plain product.
    if (status != kBlasSuccess || found == 0 || best.state != kBlasSuccess) return {};
    return [this, problem, product, a, b, c, best](Stream stream) {
      const float alpha = 1;
      check_blas(WEFT_LT(Matmul)(handle_, product.get(), &alpha, problem.a, a.get(), problem.b,
                                 b.get(), &problem.beta, problem.c, c.get(), problem.c, c.get(),
                                 &best.algo, setup_.workspace, setup_.workspace_bytes, stream),
                 "multiplying with a bias");
    };
  }

 private:
  std::function<void(WEFT_LT_TYPE(Handle))> destroy_ = &WEFT_LT(Destroy);
  BlasSetup setup_;
  WEFT_LT_TYPE(Handle) handle_ = nullptr;
};

}  // namespace

std::unique_ptr<Epilogues> open_epilogues(const BlasSetup& setup) {
  return std::make_unique<LtEpilogues>(setup);
}

}  // namespace weft::gpu
