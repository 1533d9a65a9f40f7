#include "weft/ops/step/host_queue.h"

#include <algorithm>
#include <atomic>

#include "weft/ops/optimizer/optimizer_cpu.h"

namespace weft {
namespace {

/// A smaller block waits for the rest of the update.
constexpr u64 kLeastUpdatedAtOnce = 512;
/// With more, the operands would leave the cache while they wait, and the update hardly counts.
constexpr u64 kMostHeldSamples = 256;

}  // namespace

HostQueue::HostQueue(Device& device, u64 dense_elements)
    : OpQueue(device, dense_elements), updated_(dense_elements / kLeastUpdatedAtOnce + 1) {}

void HostQueue::weight_gradient(const Tensor& x, const Tensor& y_gradient, const Tensor& result) {
  if (x.rows() > kMostHeldSamples) return OpQueue::weight_gradient(x, y_gradient, result);
  held_.push_back({nullptr, x, y_gradient, result});
}

void HostQueue::project_backward(Embedding& embedding, const Tensor& y_gradient,
                                 const Tensor& weights, const Tensor& result) {
  held_.push_back({&embedding, weights, y_gradient, result});
}

void HostQueue::make_gradients(const ResultSink* sink) {
  for (const HeldGradient& held : held_) {
    if (held.embedding != nullptr) {
      held.embedding->project_backward(held.y_gradient, held.operand, held.result, sink);
    } else {
      weft::matmul(device_, held.operand, held.y_gradient, held.result,
                   {.transpose_a = true, .sink = sink});
    }
  }
  held_.clear();
}

void HostQueue::update(const DenseUpdate& dense, const UpdateRule& table_rule,
                       const Tensor& table_control, std::span<const TableUpdate> tables) {
  const cpu::RowUpdate apply = cpu::row_update(dense.rule.kind);
  const UpdateControl& control = *dense.control.host_data<const UpdateControl>();
  std::atomic<u64> ranges = 0;
  const auto update_block = [&](float* place, const float* gradient, u64 count) {
    if (count < kLeastUpdatedAtOnce) return void(std::copy_n(gradient, count, place));
    const u64 first = place - dense_gradients_.host_data();
    const auto at = [&](const Tensor& all) { return all ? all.host_data() + first : nullptr; };
    apply(dense.rule, control, gradient, at(dense.weights), at(dense.first), at(dense.second),
          count);
    updated_[ranges++] = {first, first + count};
  };
  const ResultSink sink = update_block;
  make_gradients(&sink);

  updated_[ranges++] = {dense.weights.size(), 0};
  const std::span<Range> done = std::span(updated_).first(ranges);
  std::ranges::sort(done, {}, &Range::begin);
  u64 first = 0;
  for (const Range& range : done) {
    const auto gap = [&](const Tensor& all) {
      return all ? all.view(first, 1, range.begin - first) : Tensor();
    };
    if (first < range.begin) {
      update_dense(device_, dense.rule, dense.control, gap(dense_gradients_), gap(dense.weights),
                   gap(dense.first), gap(dense.second));
    }
    first = range.end;
  }
  for (const TableUpdate& set : tables)
    set.embedding->update(table_rule, table_control, *set.state, set.output_gradient);
}

}  // namespace weft
