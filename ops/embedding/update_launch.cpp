#include "weft/ops/embedding/update_launch.h"

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"

namespace weft {

void launch_updates(Device& device, const DenseUpdate& dense, const UpdateRule& rule,
                    std::span<const ShardUpdate> shards) {
  const ShardUpdate none;
  const u32 group_size = slot_group_size(device);
  u64 size = dense.weights.size();
  for (std::size_t next = 0; size > 0 || next < shards.size(); size = 0) {
    const ShardUpdate& a = next < shards.size() ? shards[next++] : none;
    const bool pairs = next < shards.size() && shards[next].values.type() == a.values.type();
    const ShardUpdate& b = pairs ? shards[next++] : none;
    const auto groups_a = static_cast<u32>(a.list.grid.groups);
    const auto groups_ab = static_cast<u32>(groups_a + b.list.grid.groups);
    const auto run = [&](std::string_view kernel, const auto&... rounding) {
      // clang-format off
      launch(device, op_kernels(), kernel,
             {groups_ab + ceil_div(fours_in(size), group_size), group_size},
             {a.words, a.sample_bits, a.piece_levels, groups_a, groups_ab,
              a.list.jobs, a.list.tasks, a.fields, a.gradient, stride32(a.gradient), a.pieces,
              a.summed ? 1U : 0U, a.values, a.first, a.second,
              b.list.jobs, b.list.tasks, b.fields, b.gradient, stride32(b.gradient), b.pieces,
              b.summed ? 1U : 0U, b.values, b.first, b.second,
              b.words, b.sample_bits, b.piece_levels, a.control, b.control,
              static_cast<u32>(rule.kind), rule.weight_decay, rule.l1, rule.beta1,
              rule.beta2, rule.epsilon,
              size, dense.gradient, static_cast<u32>(dense.gradient.rows()), dense.weights,
              dense.first, dense.second,
              dense.control, static_cast<u32>(dense.rule.kind), dense.rule.weight_decay,
              dense.rule.l1, dense.rule.beta1, dense.rule.beta2, dense.rule.epsilon, rounding...});
      // clang-format on
    };
    if (a.values.type() == ElementType::fp32) {
      run("fused_update");
    } else {
      run("fused_fp16_update", a.step, a.overflows, b.overflows);
    }
  }
}

}  // namespace weft
