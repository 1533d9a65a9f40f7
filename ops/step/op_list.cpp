#include "weft/ops/step/op_list.h"

#include <algorithm>

#include "op_kernels.h"
#include "weft/ops/checks.h"

namespace weft {
namespace {

/// The offset of an operand that is absent, until the list is launched.
constexpr u64 kAbsentOperand = ~u64{0};

}  // namespace

std::size_t OpList::find_buffer(const Tensor& tensor) const {
  const auto holds = [&](const Tensor& base) { return &base.buffer() == &tensor.buffer(); };
  return std::ranges::find_if(bases_, holds) - bases_.begin();
}

bool OpList::has_room(const FusedOperands& operands) const {
  std::size_t buffers = bases_.size();
  for (const Tensor& tensor : operands)
    buffers += tensor && find_buffer(tensor) == bases_.size() ? 1 : 0;
  return buffers <= kBuffers;
}

void OpList::add(const FusedOp& op, const FusedOperands& operands) {
  StoredOp& stored = ops_.emplace_back(StoredOp{.op = op});
  std::ranges::transform(operands, stored.operands.begin(), [&](const Tensor& tensor) -> Operand {
    if (!tensor) return {.offset = kAbsentOperand};
    const std::size_t buffer = find_buffer(tensor);
    if (buffer == bases_.size()) bases_.push_back(tensor);
    if (tensor.offset() < bases_[buffer].offset()) bases_[buffer] = tensor;
    return {tensor.offset(), static_cast<u32>(buffer), stride32(tensor)};
  });
}

void OpList::clear() {
  event_ = {.name = event_.name};
  ops_.clear();
  tasks_.clear();
  bases_.clear();
}

void OpList::add_task(u64 row, u64 column, u64 part) {
  tasks_.push_back({static_cast<u32>(ops_.size() - 1), static_cast<u32>(row),
                    static_cast<u32>(column), static_cast<u32>(part)});
}

void OpList::add_cost(const ProfileEvent& cost) {
  event_.flops += cost.flops;
  event_.bytes += cost.bytes;
}

std::pair<Tensor, Tensor> OpList::on_device() {
  // Offsets count from each buffer's first operand, so that one list serves every step of a graph,
  // though each has its batch in another place.
  for (StoredOp& op : ops_) {
    for (Operand& operand : op.operands) {
      operand.offset =
          operand.offset == kAbsentOperand ? 0 : operand.offset - bases_[operand.buffer].offset();
    }
  }
  const auto ops = std::as_bytes(std::span(ops_));
  const auto tasks = std::as_bytes(std::span(tasks_));
  bytes_.assign(ops.begin(), ops.end());
  bytes_.insert(bytes_.end(), tasks.begin(), tasks.end());
  auto kept =
      std::ranges::find(uploaded_, bytes_, &std::pair<std::vector<std::byte>, Tensor>::first);
  if (kept == uploaded_.end()) {
    kept = uploaded_.emplace(kept, bytes_,
                             make_tensor(device_, 1, bytes_.size() / Tensor::kElementBytes));
    upload(device_, kept->second, bytes_.data());
  }
  const Tensor& list = kept->second;
  return {list,
          list.view(ops.size() / Tensor::kElementBytes, 1, tasks.size() / Tensor::kElementBytes)};
}

template <class... Leading>
void OpList::launch_and_clear(std::string_view kernel, Grid grid, const Leading&... leading) {
  bases_.resize(kBuffers);
  const std::vector<Tensor>& b = bases_;
  profiled(device_, event_, [&] {
    launch(device_, op_kernels(), kernel, grid,
           {leading..., b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9], b[10], b[11],
            b[12], b[13], b[14], b[15]});
  });
  clear();
}

void OpList::launch_on_samples(std::string_view kernel, u32 group_size, u32 samples, u32 tile) {
  launch_and_clear(kernel, {ceil_div(samples, tile), group_size}, on_device().first,
                   static_cast<u32>(ops_.size()), samples,
                   static_cast<u32>(std::countr_zero(tile)));
}

void OpList::launch_on_tasks(std::string_view kernel, u32 group_size) {
  const auto [ops, tasks] = on_device();
  launch_and_clear(kernel, {tasks_.size(), group_size}, ops, tasks);
}

void OpList::launch_on_tasks(std::string_view kernel, u32 group_size, const DenseUpdate& update) {
  const auto [ops, tasks] = on_device();
  const UpdateRule& rule = update.rule;
  launch_and_clear(kernel, {tasks_.size(), group_size}, ops, tasks, static_cast<u32>(rule.kind),
                   rule.weight_decay, rule.l1, rule.beta1, rule.beta2, rule.epsilon, update.control,
                   update.weights, update.first, update.second);
}

}  // namespace weft
