#include "weft/backends/opencl/blas.h"

#include <clblast.h>
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <mutex>

#include "weft/support/fail.h"

namespace weft::opencl {
namespace {

/// CLBlast's caches belong to the process, and before 1.6.1 two first calls race to fill them.
std::mutex clblast_mutex;

constexpr u64 kLargestIndex = std::numeric_limits<std::int32_t>::max();

bool has_32_bit_indices(const Tensor& matrix) {
  return matrix.offset() + matrix.rows() * matrix.stride() <= kLargestIndex;
}

clblast::Transpose transposition(bool transpose) {
  return transpose ? clblast::Transpose::kYes : clblast::Transpose::kNo;
}

void check_clblast(clblast::StatusCode status) {
  check(static_cast<cl_int>(status), "multiplying with CLBlast (WEFT_GEMM=portable does without)");
}

/// CLBlast has no call that tells, and the library may be newer than the headers were. Its file is
/// named for its release.
std::array<int, 3> clblast_release() {
  Dl_info library{};
  std::array<int, 3> release{};
  if (dladdr(reinterpret_cast<const void*>(&clblast::ClearCache), &library) != 0) {
    std::error_code error;
    const std::string name = std::filesystem::canonical(library.dli_fname, error).filename();
    if (std::sscanf(name.c_str(), "libclblast.so.%d.%d.%d", &release[0], &release[1],
                    &release[2]) == 3) {
      return release;
    }
  }
  return {CLBLAST_VERSION_MAJOR, CLBLAST_VERSION_MINOR, CLBLAST_VERSION_PATCH};
}

}  // namespace

// The cached programs would keep the context, and so the device's memory, alive.
Blas::~Blas() {
  if (!used_) return;
  const std::scoped_lock lock(clblast_mutex);
  clblast::ClearCache();
}

bool Blas::gemm(const Gemm& problem) {
  const auto& [a, b, c, transpose_a, transpose_b, accumulate] = problem;
  if (!has_32_bit_indices(a) || !has_32_bit_indices(b) || !has_32_bit_indices(c)) return false;
  const u64 depth = transpose_a ? a.rows() : a.columns();
  constexpr auto kLayout = clblast::Layout::kRowMajor;
  const std::scoped_lock lock(clblast_mutex);
  used_ = true;

  // Large products work on padded copies, which CLBlast would otherwise allocate on each call.
  std::size_t scratch_bytes = 0;
  check_clblast(clblast::GemmTempBufferSize<float>(
      kLayout, transposition(transpose_a), transposition(transpose_b), c.rows(), c.columns(), depth,
      a.offset(), a.stride(), b.offset(), b.stride(), c.offset(), c.stride(), &queue_,
      scratch_bytes));
  if (scratch_bytes > std::min(device_.info().max_buffer_bytes, kLargestIndex * sizeof(float))) {
    return false;
  }
  if (scratch_bytes > (scratch_ ? scratch_->bytes() : 0)) {
    scratch_.reset();  // OpenCL frees it once the queued work is done with it.
    scratch_ = device_.allocate(scratch_bytes);
  }

  check_clblast(clblast::Gemm<float>(
      kLayout, transposition(transpose_a), transposition(transpose_b), c.rows(), c.columns(), depth,
      1, memory_of(a.buffer()), a.offset(), a.stride(), memory_of(b.buffer()), b.offset(),
      b.stride(), accumulate ? 1 : 0, memory_of(c.buffer()), c.offset(), c.stride(), &queue_,
      nullptr, scratch_ ? memory_of(*scratch_) : nullptr));
  return true;
}

std::string Blas::version() {
  const auto [major, minor, patch] = clblast_release();
  return fmt::format("CLBlast {}.{}.{}", major, minor, patch);
}

// Such a product also reads out of bounds, so it must not even be tried.
std::string Blas::flaw_on(cl_device_id device) {
  if (clblast_release() >= std::array{1, 6, 3}) return "";
  std::unordered_map<std::string, std::size_t> tuning;
  const std::scoped_lock lock(clblast_mutex);
  clblast::RetrieveParameters(device, "Xgemm", clblast::Precision::kSingle, tuning);
  if (tuning["GEMMK"] != 1 || tuning["MWG"] == tuning["NWG"]) return "";
  return version() + " multiplies wrongly with its tuning for this device, and 1.6.3 does not";
}

}  // namespace weft::opencl
