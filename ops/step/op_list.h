#pragma once

#include <array>
#include <vector>

#include "weft/ops/embedding/update_launch.h"
#include "weft/runtime/profiler.h"

// The host's side of fused.kernel.
namespace weft {

/// What each op makes of the operands a to g and of the numbers of a FusedOp.
enum class FusedKind : u32 {
  // On a group's samples, in order.
  // The products are c = a · b with bias d and mask e. A processor packs the tiled one.
  tiled_product,
  narrow_product,  ///< A wave sums each element.
  narrow_lookup,   ///< Likewise, of a lookup that adds its fields.
  lookup,  ///< c from tables a of type `flags`: `rows` jobs b, plan d, `depth` owners e, `count`
           ///< added.
  loss,    ///< Of kind `count`: outputs a, control b, gradient c, weights d, history e, targets f.
           ///< If `depth` is not 0, it is of so many heads g.
  scale_add_column,  ///< scale_add on one column.
  sliced_product,    ///< In 2^`count` blocks of four columns.
  shallow_product,   ///< An item sums each four.
  scale_add,         ///< c = alpha · a + beta · c
  multiply_add,      ///< c = a ⊙ b + d
  relu_backward,     ///< Zeroes c where a is not positive.
  piecewise,         ///< c from a, in `count` pieces.

  // By tasks, in any order. Where d is given, it holds the number of slots.
  weight_gradient,  ///< c = aᵀ · b, in `count` splits of the depth that lie `size` apart.
  row_gradients,    ///< c = a · bᵀ with mask e.
  column_sums,  ///< c = bᵀ · a for a column b, split likewise. A processor takes it for ones.
  table_sums,   ///< Pieces or slots c of gradient a: jobs b, plan d, fields e, `depth` sample bits.
  average,      ///< c moves towards a by the share at b, in `count` parts: type `flags`, step d.
};

/// The flags above those of finish_steps().
constexpr u32 kFusedTransposeB = 16;
constexpr u32 kFusedHasD = 32;
constexpr u32 kFusedOnes = 64;  ///< A column is one number, which stands for every sample.
/// Dropout follows, with control g, in an op from sliced_product on.
constexpr u32 kFusedDrops = 128;
/// Of two sliced products into one result. The first stores nothing, and the second adds to it.
constexpr u32 kFusedLeavesSlices = 256;
constexpr u32 kFusedGoesOn = 512;

struct FusedOp {
  u64 size = 0;
  FusedKind kind = FusedKind::tiled_product;
  u32 flags = 0;
  u32 rows = 0;
  u32 columns = 0;
  u32 depth = 0;
  u32 count = 0;
  u32 tiling = 0;
  u32 threshold = 0;  ///< Of dropout, as are the next two.
  u32 seed = 0;
  float kept_scale = 0;
  float alpha = 0;
  float beta = 0;
};

using FusedOperands = std::array<Tensor, 7>;

/// One work-group's part of an op.
struct FusedTask {
  u32 op = 0;
  u32 row = 0;
  u32 column = 0;
  u32 part = 0;
};

/// The ops of one launch. A list that has been launched before is not uploaded again, so it may be
/// part of a recording.
class OpList {
 public:
  static constexpr std::size_t kBuffers = 16;
  /// Of a launch on samples, which keeps their operands' addresses in local memory.
  static constexpr std::size_t kMostOps = 36;

  /// `name` is the launch's in profiles.
  OpList(Device& device, std::string_view name) : device_(device), event_{.name = name} {}

  bool empty() const { return ops_.empty(); }
  std::size_t size() const { return ops_.size(); }
  /// Whether the launch can name these operands' buffers too.
  bool has_room(const FusedOperands& operands) const;
  void add(const FusedOp& op, const FusedOperands& operands);
  /// Takes back the op that was added last.
  void pop() { ops_.pop_back(); }
  void clear();
  /// Of the op that was added last.
  void add_task(u64 row, u64 column, u64 part);
  /// Adds to what the profile says of the launch.
  void add_cost(const ProfileEvent& cost);

  /// These launch the ops and empty the list: with a group for each `tile` samples, which is a
  /// power of two, or for each task.
  void launch_on_samples(std::string_view kernel, u32 group_size, u32 samples, u32 tile);
  void launch_on_tasks(std::string_view kernel, u32 group_size);
  /// The same, for a kernel that also updates the weights.
  void launch_on_tasks(std::string_view kernel, u32 group_size, const DenseUpdate& update);

 private:
  struct Operand {
    u64 offset = 0;
    u32 buffer = 0;
    u32 stride = 0;
  };

  struct StoredOp {
    std::array<Operand, std::tuple_size_v<FusedOperands>> operands;
    FusedOp op;
  };

  std::size_t find_buffer(const Tensor& tensor) const;
  /// The ops, and the tasks.
  std::pair<Tensor, Tensor> on_device();
  template <class... Leading>
  void launch_and_clear(std::string_view kernel, Grid grid, const Leading&... leading);

  Device& device_;
  ProfileEvent event_;
  std::vector<StoredOp> ops_;
  std::vector<FusedTask> tasks_;
  /// For each buffer, the operand that starts first in it.
  std::vector<Tensor> bases_;
  std::vector<std::byte> bytes_;
  std::vector<std::pair<std::vector<std::byte>, Tensor>> uploaded_;
};

}  // namespace weft
