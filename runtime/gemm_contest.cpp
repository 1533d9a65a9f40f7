#include "weft/runtime/gemm_contest.h"

#include "weft/runtime/error.h"
#include "weft/runtime/random.h"

namespace weft {
namespace {

/// The first run may compile, and any other may be disturbed.
double least_seconds(Device& device, FunctionRef<void()> work) {
  double least = device.time(work);
  for (int run = 0; run < 3; ++run) least = std::min(least, device.time(work));
  return least;
}

/// A matrix of -1, 0 and 1 in another's shape. Sums of their products are exact in any order.
struct SignMatrix {
  SignMatrix(Device& device, const Tensor& like, u64 seed)
      : tensor(make_tensor(device, like.rows(), like.columns())), values(like.size()) {
    const Random random(seed);
    for (u64 i = 0; i < values.size(); ++i) values[i] = static_cast<float>(random.bits(i) % 3) - 1;
    upload(device, tensor, values.data());
  }

  /// op(matrix) · x.
  std::vector<double> times(const std::vector<double>& x, bool transpose) const {
    std::vector<double> y(transpose ? tensor.columns() : tensor.rows());
    for (u64 row = 0; row < tensor.rows(); ++row) {
      for (u64 column = 0; column < tensor.columns(); ++column) {
        y[transpose ? column : row] +=
            values[row * tensor.columns() + column] * x[transpose ? row : column];
      }
    }
    return y;
  }

  Tensor tensor;
  std::vector<float> values;
};

/// Compares c · x with a · (b · x) for a random x, which costs the host no matrix product. The real
/// factors would not do, since they may still be zeros.
bool library_is_right(Device& device, const Gemm& problem) {
  const SignMatrix a(device, problem.a, 1);
  const SignMatrix b(device, problem.b, 2);
  SignMatrix c(device, problem.c, 3);
  std::vector<double> x(problem.c.columns());
  for (u64 i = 0; i < x.size(); ++i) x[i] = static_cast<double>(1 + Random(4).bits(i) % 1024);
  std::vector<double> expected = a.times(b.times(x, problem.transpose_b), problem.transpose_a);
  if (problem.accumulate) {
    std::ranges::transform(expected, c.times(x, false), expected.begin(), std::plus());
  }
  Gemm trial = problem;
  trial.a = a.tensor;
  trial.b = b.tensor;
  trial.c = c.tensor;
  if (!device.gemm(trial)) return false;
  download(device, c.tensor, c.values.data());
  return c.times(x, false) == expected;
}

bool library_is_faster(Device& device, const Gemm& problem,
                       FunctionRef<void(const Tensor&)> portable) {
  // The library needs another launch for the bias and ReLU, so it must win clearly.
  constexpr double kLibraryHandicap = 1.1;
  Gemm trial = problem;
  trial.c = zeros(device, problem.c.rows(), problem.c.columns());
  bool taken = false;
  const double library = least_seconds(device, [&] { taken = device.gemm(trial); });
  return taken && library * kLibraryHandicap < least_seconds(
                                                   device, [&] { portable(trial.c); });
}

}  // namespace

bool prefers_library(Device& device, const Gemm& problem,
                     FunctionRef<void(const Tensor&)> portable) {
  auto* const contest = dynamic_cast<GemmContest*>(&device);
  return contest == nullptr || contest->library_wins(problem, [&] {
    try {
      return library_is_faster(device, problem, portable) && library_is_right(device, problem);
    } catch (const Error& error) {
      // The portable kernel needs neither the library's compiler nor its memory.
      if (error.code() != ErrorCode::device && error.code() != ErrorCode::out_of_memory) throw;
      return false;
    }
  });
}

}  // namespace weft
