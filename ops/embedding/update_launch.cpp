#include "weft/ops/embedding/update_launch.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"

namespace weft {

void launch_updates(Device& device, const DenseUpdate& dense, const IdBatch& batch,
                    const UpdateRule& rule, const Tensor& control,
                    std::span<const ShardUpdate> shards) {
  const ShardUpdate none;
  const u32 group_size = slot_group_size(device);
  for (std::size_t next = 0; next == 0 || next < shards.size(); next += 2) {
    const ShardUpdate& a = next < shards.size() ? shards[next] : none;
    const ShardUpdate& b = next + 1 < shards.size() ? shards[next + 1] : none;
    const auto groups_a = static_cast<u32>(a.list.grid.groups);
    const auto groups_ab = static_cast<u32>(groups_a + b.list.grid.groups);
    const u64 size = next == 0 ? dense.weights.size() : 0;
    // clang-format off
    launch(device, op_kernels(), "fused_update",
           {groups_ab + ceil_div(fours_in(size), group_size), group_size},
           {batch.tensor(), batch.sample_bits(), batch.piece_levels(), groups_a, groups_ab,
            a.list.jobs, a.list.tasks, a.fields, a.gradient, stride32(a.gradient), a.pieces,
            a.summed ? 1U : 0U, a.values, a.first, a.second,
            b.list.jobs, b.list.tasks, b.fields, b.gradient, stride32(b.gradient), b.pieces,
            b.summed ? 1U : 0U, b.values, b.first, b.second,
            control, static_cast<u32>(rule.kind), rule.weight_decay, rule.l1, rule.beta1,
            rule.beta2, rule.epsilon,
            size, dense.gradient, static_cast<u32>(dense.gradient.rows()), dense.weights,
            dense.first, dense.second,
            dense.control, static_cast<u32>(dense.rule.kind), dense.rule.weight_decay,
            dense.rule.l1, dense.rule.beta1, dense.rule.beta2, dense.rule.epsilon});
    // clang-format on
  }
}

}  // namespace weft
