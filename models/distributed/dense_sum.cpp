#include "weft/models/distributed/dense_sum.h"

#include <algorithm>

#include "weft/ops/dense/dense.h"

namespace weft {

// Between two ranks, sending all of it once costs no more than sending half of it twice.
DenseSum::DenseSum(ProcessGroup& group, Tensor gradient, Tensor sum)
    : group_(group),
      roles_(group.roles()),
      gradient_(std::move(gradient)),
      sum_(std::move(sum)),
      is_divided_(!roles_.centralised() && roles_.ranks > 2),
      parts_(make_tensor(group.holder(), roles_.workers(), summed_by(roles_.rank).count)),
      scratch_(
          make_tensor(group.holder(), 1, column_sums_scratch(parts_.rows(), parts_.columns()))) {}

SampleRange DenseSum::summed_by(u32 rank) const {
  constexpr u64 kElementsInLine = 16;
  if (!is_divided_) return {0, roles_.centralised() && rank > 0 ? 0 : sum_.size()};
  const SampleRange lines = BatchShare{rank, roles_.ranks}.of(sum_.size() / kElementsInLine);
  return {lines.first * kElementsInLine, lines.count * kElementsInLine};
}

void DenseSum::hand_over(u64 first, u64 end) {
  Link& link = group_.link();
  for (u32 rank = 0; rank < roles_.ranks; ++rank) {
    const SampleRange summed = summed_by(rank);
    const u64 from = std::max(first, summed.first);
    const u64 to = std::min(end, summed.first + summed.count);
    if (from >= to) continue;
    if (roles_.works()) link.send(rank, gradient_.view(from, 1, to - from));
    for (u32 worker = 0; rank == roles_.rank && worker < roles_.workers(); ++worker) {
      link.receive(roles_.first_worker + worker,
                   parts_.slice_rows(worker, 1).slice_columns(from - summed.first, to - from));
    }
  }
  link.start();
}

void DenseSum::add() {
  const auto sums_of = [&](u32 rank) {
    return sum_.view(summed_by(rank).first, 1, summed_by(rank).count);
  };
  if (parts_.size() > 0) column_sums(group_.holder(), parts_, sums_of(roles_.rank), scratch_);
  if (!is_divided_) return;
  for (u32 peer = 0; peer < roles_.ranks; ++peer) {
    if (peer == roles_.rank) continue;
    group_.link().send(peer, sums_of(roles_.rank));
    group_.link().receive(peer, sums_of(peer));
  }
  group_.link().start();
}

}  // namespace weft
