#pragma once

#include "weft/runtime/base.h"

namespace weft::bench {

/// Keeps the calling core's FMA units busy from registers alone. Returns the FLOPs done.
double spin_fma(u64 rounds);

/// Reads and writes the whole vectors among the values, `passes` times.
void sweep_floats(float* values, u64 count, u64 passes);

/// c[n] += Σ_i a[i · a_stride] · b[i][n] for i below k: a row of the reference's products.
void add_row_product(const double* a, u64 a_stride, const double* b, u64 k, u64 n, double* c);

}  // namespace weft::bench
