#include "weft/backends/gpu/products.h"

#include <limits>

#include "weft/backends/gpu/buffer.h"

namespace weft::gpu {
namespace {

constexpr u64 kAlignmentFloats = 64;
/// A narrowed row is padded to 16 bytes, which one work-item writes.
constexpr u64 kNarrowedPerItem = 8;

bool fits_blas(const Tensor& matrix) {
  return std::max(matrix.rows(), matrix.stride() + kNarrowedPerItem) <=
         u64{std::numeric_limits<int>::max()};
}

/// A row-major matrix is its own transpose in column-major order, and cᵀ = op(b)ᵀ · op(a)ᵀ.
ColumnGemm in_column_order(const Gemm& problem) {
  const auto& [a, b, c, transpose_a, transpose_b, accumulate] = problem;
  return {.transpose_a = transpose_b,
          .transpose_b = transpose_a,
          .m = static_cast<int>(c.columns()),
          .n = static_cast<int>(c.rows()),
          .k = static_cast<int>(transpose_a ? a.rows() : a.columns()),
          .a = floats_of(b.buffer(), b.offset()),
          .lda = static_cast<int>(b.stride()),
          .b = floats_of(a.buffer(), a.offset()),
          .ldb = static_cast<int>(a.stride()),
          .beta = accumulate ? 1.0F : 0.0F,
          .c = floats_of(c.buffer(), c.offset()),
          .ldc = static_cast<int>(c.stride())};
}

u64 narrowed_stride(const Tensor& factor) { return round_up(factor.columns(), kNarrowedPerItem); }

/// The room that a narrowed factor takes, counted in floats.
u64 narrowed_floats(const Tensor& factor) {
  return round_up(factor.rows() * narrowed_stride(factor) / 2, kAlignmentFloats);
}

Argument pointer_to(Buffer& buffer, u64 offset) {
  Argument pointer{Tensor()};
  pointer.buffer = &buffer;
  pointer.bits = offset;
  return pointer;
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
  ColumnGemm column = in_column_order(problem);
  if (rehearsing_) {
    const u64 offset = problem.c.offset() % kAlignmentFloats;
    const u64 extent = (problem.c.rows() - 1) * problem.c.stride() + problem.c.columns();
    column.c = in_room(rehearsal_result_, offset + extent) + offset;
  }
  const Module* narrowing = blas_->narrowing();
  if (narrowing != nullptr) {
    const float* room = in_room(narrowed_, narrowed_floats(problem.a) + narrowed_floats(problem.b));
    column.b = room;
    column.ldb = static_cast<int>(narrowed_stride(problem.a));
    column.a = room + narrowed_floats(problem.a);
    column.lda = static_cast<int>(narrowed_stride(problem.b));
  }
  std::function<void(Stream)> fused;
  if (bias) {
    fused = epilogues_->plan(column, floats_of(bias.buffer(), bias.offset()), relu);
    if (!fused) return false;
  }
  if (narrowing != nullptr) queue_narrowing(problem, *narrowing);
  if (fused) {
    fused(stream_);
  } else {
    blas_->gemm(column);
  }
  return true;
}

void Products::set_rehearsing(bool rehearsing) {
  rehearsing_ = rehearsing;
  rehearsal_result_.reset();
}

float* Products::in_room(std::shared_ptr<Buffer>& buffer, u64 floats) {
  if (!buffer || buffer->bytes() < floats * sizeof(float)) {
    buffer.reset();
    buffer = make_buffer(session_, device_.info(), floats * sizeof(float));
  }
  return floats_of(*buffer, 0);
}

void Products::queue_narrowing(const Gemm& problem, const Module& module) {
  const Tensor& a = problem.a;
  const Tensor& b = problem.b;
  const u64 items =
      (a.rows() * narrowed_stride(a) + b.rows() * narrowed_stride(b)) / kNarrowedPerItem;
  const u32 brain_floats = device_.options().precision == Precision::bf16 ? 1 : 0;
  const std::array<Argument, 11> arguments{
      a,           a.stride(), a.rows(), a.columns(), pointer_to(*narrowed_, 0),
      b,           b.stride(), b.rows(), b.columns(), pointer_to(*narrowed_, narrowed_floats(a)),
      brain_floats};
  device_.enqueue(device_.kernel(module, "narrow_factors"),
                  {ceil_div(items, kMaxGroupSize), kMaxGroupSize}, arguments);
}

}  // namespace weft::gpu
