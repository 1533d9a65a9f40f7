#include "weft/backends/gpu/products.h"

#include <limits>

#include "weft/backends/gpu/buffer.h"

namespace weft::gpu {
namespace {

bool fits_blas(const Tensor& matrix) {
  return std::max(matrix.rows(), matrix.stride()) <= u64{std::numeric_limits<int>::max()};
}

void* first_element(const Tensor& matrix) {
  return floats_of(matrix.buffer(), matrix.word_offset());
}

/// A row-major matrix is its own transpose in column-major order, and cᵀ = op(b)ᵀ · op(a)ᵀ.
ColumnGemm in_column_order(const Gemm& problem) {
  const auto& [a, b, c, transpose_a, transpose_b, accumulate] = problem;
  return {.transpose_a = transpose_b,
          .transpose_b = transpose_a,
          .m = static_cast<int>(c.columns()),
          .n = static_cast<int>(c.rows()),
          .k = static_cast<int>(transpose_a ? a.rows() : a.columns()),
          .a = first_element(b),
          .lda = static_cast<int>(b.stride()),
          .b = first_element(a),
          .ldb = static_cast<int>(a.stride()),
          .beta = accumulate ? 1.0F : 0.0F,
          .c = first_element(c),
          .ldc = static_cast<int>(c.stride()),
          .factor_type = a.type(),
          .result_type = c.type()};
}

}  // namespace

Products::Products(Device& device, std::shared_ptr<Session> session, const Card& card)
    : device_(device),
      session_(std::move(session)),
      workspace_(session_, "allocating the matrix products' workspace", memory_allocate,
                 card.workspace_bytes) {
  const BlasSetup setup{device.options().precision, std::bit_cast<void*>(workspace_.get()),
                        card.workspace_bytes};
  blas_ = open_blas(setup);
  if (card.has_epilogues) epilogues_ = open_epilogues(setup);
  bind(session_->stream());
}

void Products::bind(Stream stream) {
  blas_->bind(stream);
  stream_ = stream;
}

bool Products::multiply(const Gemm& problem, const Tensor& bias, bool relu) {
  if (!fits_blas(problem.a) || !fits_blas(problem.b) || !fits_blas(problem.c)) return false;
  if (bias && !epilogues_) return false;
  if (problem.a.type() == ElementType::fp32 && device_.options().precision != Precision::fp32 &&
      !blas_->rounds_factors()) {
    return false;
  }
  ColumnGemm column = in_column_order(problem);
  if (rehearsing_) column.c = rehearsal_room(problem.c);
  if (!bias) {
    blas_->gemm(column);
    return true;
  }
  const std::function<void(Stream)> fused = epilogues_->plan(column, first_element(bias), relu);
  if (fused) fused(stream_);
  return bool{fused};
}

void Products::set_rehearsing(bool rehearsing) {
  rehearsing_ = rehearsing;
  rehearsal_result_.reset();
}

// As aligned as the result, since the libraries choose their kernels by that.
void* Products::rehearsal_room(const Tensor& result) {
  constexpr u64 kAlignmentFloats = 64;
  const u64 offset = result.word_offset() % kAlignmentFloats;
  const u64 bytes = (offset + result.rows() * result.stride()) * sizeof(float);
  if (!rehearsal_result_ || rehearsal_result_->bytes() < bytes) {
    rehearsal_result_.reset();
    rehearsal_result_ = make_buffer(session_, device_.info(), bytes);
  }
  return floats_of(*rehearsal_result_, offset);
}

}  // namespace weft::gpu
