#pragma once

#include "weft/runtime/device.h"

// The host's side of product_tiled.kernel.
namespace weft {

constexpr u32 kWaveTile = 32;

/// A group makes 2^row_bits × 2^column_bits of the dialect's tiles, at most four.
struct Tiling {
  /// The largest that fills the device with `copies` products of this shape, or else the smallest.
  /// A larger one reads less for each multiplication.
  static Tiling of(const Device& device, u64 rows, u64 columns, u64 copies = 1) {
    Tiling tiling{.precision = device.options().precision};
    const u64 groups = ceil_div(3 * u64{device.info().compute_units}, copies);
    while (tiling.row_bits + tiling.column_bits < 2) {
      Tiling larger = tiling;
      const bool can_widen = tiling.columns() < columns;
      const bool can_deepen = tiling.rows() < rows;
      ++(can_deepen && (!can_widen || tiling.row_bits == 0) ? larger.row_bits : larger.column_bits);
      if (!(can_widen || can_deepen) || larger.groups(rows, columns) < groups) break;
      tiling = larger;
    }
    return tiling;
  }

  constexpr u32 rows() const { return kWaveTile << row_bits; }
  constexpr u32 columns() const { return kWaveTile << column_bits; }
  constexpr u64 groups(u64 all_rows, u64 all_columns) const {
    return ceil_div(all_rows, rows()) * ceil_div(all_columns, columns());
  }
  constexpr u32 word() const {
    return row_bits | column_bits << 2 | static_cast<u32>(precision) << 4;
  }

  u32 row_bits = 0;
  u32 column_bits = 0;
  Precision precision = Precision::fp32;
};

}  // namespace weft
