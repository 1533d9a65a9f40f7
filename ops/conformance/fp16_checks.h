#pragma once

#include "weft/ops/conformance/trial.h"

namespace weft::conformance {

/// Rounds a row of `exact`. Where an error of `slack` could tip a value, `actual` may choose.
void round_like(Matrix& exact, const Matrix& actual, u64 row, u32 key, double slack);

/// One step of SGD from zero to values at both ends of the range, and past it in the second table.
void check_fp16_range(Trial& trial);
void check_fp16_average(Trial& trial);

}  // namespace weft::conformance
