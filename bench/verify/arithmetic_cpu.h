#pragma once

#include "weft/runtime/base.h"

namespace weft::bench {

/// Keeps the calling core's FMA units busy from registers alone. Returns the FLOPs done.
double spin_fma(u64 rounds);

/// c[n] += Σ_i a[i · a_stride] · b[i][n] for i below k: a row of the reference's products.
void add_row_product(const double* a, u64 a_stride, const double* b, u64 k, u64 n, double* c);

}  // namespace weft::bench
