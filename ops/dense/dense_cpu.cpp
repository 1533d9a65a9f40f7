#include "weft/ops/dense/dense_cpu.h"

#include "weft/runtime/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "weft/ops/dense/dense_cpu.cpp"
#include <hwy/foreach_target.h>

#include "weft/ops/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

void sum_columns(Threads& threads, const Tensor& x, const Tensor& sums, const Tensor& scratch) {
  const Rows rows(x);
  const u64 width = x.columns();
  const u64 blocks = ceil_div(x.rows(), kColumnSumBlock);
  float* const partials = blocks == 1 ? sums.host_data() : scratch.host_data();
  for_rows(threads, blocks, kColumnSumBlock * width, [&](u64 block) WEFT_VECTOR {
    const u64 first = block * kColumnSumBlock;
    sum_strided_rows(rows[first], std::min(kColumnSumBlock, x.rows() - first), rows.stride, width,
                     partials + block * width);
  });
  if (blocks != 1) sum_strided_rows(partials, blocks, width, width, sums.host_data());
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(sum_columns);

void column_sums(Threads& threads, const Tensor& x, const Tensor& sums, const Tensor& scratch) {
  HWY_DYNAMIC_DISPATCH(sum_columns)(threads, x, sums, scratch);
}

}  // namespace weft::cpu
#endif
