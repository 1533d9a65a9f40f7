#pragma once

#include "weft/ops/conformance/reference.h"
#include "weft/ops/normalization/normalization.h"

// Sequence models' ops in double precision. Given `above`, the gradient of y, each also returns the
// gradients of its input and of its weights.
namespace weft::conformance {

struct Passes {
  Matrix y;
  Matrix x_gradient;
  Matrix weight_gradient;
};

/// `weight` and `bias` may have no rows.
Passes normalized(Norm norm, const Matrix& x, const Matrix& weight, const Matrix& bias,
                  const Matrix& above = {});
Passes attended(const Matrix& qkv, const Matrix& positions, const Matrix& distance_bias,
                const Matrix& above = {});
Passes recurred(const Matrix& gates, const Matrix& positions, const Matrix& weights,
                const Matrix& above = {});

}  // namespace weft::conformance
