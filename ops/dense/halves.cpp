#include "weft/ops/dense/halves.h"

#include <algorithm>

#include "op_kernels.h"
#include "weft/ops/launching.h"

namespace weft {

std::optional<ElementType> half_type(const Device& device) {
  const Precision precision = device.options().precision;
  if (!device.info().multiplies_halves || precision < Precision::fp16) return std::nullopt;
  return precision == Precision::fp16 ? ElementType::fp16 : ElementType::bf16;
}

Tensor padded_halves(Device& device, ElementType type, u64 rows, u64 columns) {
  const u64 stride = round_up(columns, kHalfPadding);
  const Tensor all = zeros(device, round_up(rows, kHalfPadding), stride / 2).as(type);
  return all.view(0, rows, stride).slice_columns(0, columns);
}

std::pair<Tensor, Tensor> with_padded_depth(const Tensor& a, const Tensor& b) {
  return {a.resized(a.rows(), a.stride()), b.resized(a.stride(), b.columns())};
}

void round_to_halves(Device& device, const Tensor& x, const Tensor& halves) {
  profiled(device, op_event("round to 16 bits", 0, x.size() + words_in(halves)), [&] {
    launch(device, op_kernels(), "round_to_halves", grid_of_fours(x.rows(), x.columns()),
           {x, x.stride(), x.rows(), x.columns(), halves, static_cast<u32>(halves.type()),
            halves.stride()});
  });
}

Tensor as_factor(Device& device, const Tensor& x) {
  const std::optional<ElementType> type = half_type(device);
  if (!type) return x;
  Tensor halves = padded_halves(device, *type, x.rows(), x.columns());
  round_to_halves(device, x, halves);
  return halves;
}

Tensor HalfCopies::of(const Tensor& x, u64 most_rows) {
  auto copy = std::ranges::find_if(copies_, [&](const Copy& made) { return made.source == x; });
  if (copy == copies_.end()) {
    copy = std::ranges::find_if(copies_, [&](const Copy& made) {
      return !made.source && made.halves.rows() == most_rows &&
             made.halves.columns() == x.columns();
    });
    if (copy == copies_.end())
      copy = copies_.insert(copy, {padded_halves(device_, type_, most_rows, x.columns()), {}});
    copy->source = x;
    round_to_halves(device_, x, copy->halves.slice_rows(0, x.rows()));
  }
  return copy->halves.slice_rows(0, x.rows());
}

void HalfCopies::forget() {
  for (Copy& copy : copies_) copy.source = {};
}

}  // namespace weft
