#pragma once

#include <vector>

#include "weft/ops/embedding/embedding_kernels.h"

// What tells the dialect kernels where everything lies, so that one launch serves all tables. It is
// made once, from capacities; the kernels read each batch's counts from the batch itself.
// Members named as in IdBatch's places are offsets into its words.
namespace weft {

struct FieldJob {
  u64 values = 0;  ///< Where the rows from `first_row` on start in the buffer that is read.
  u64 scales = 0;  ///< The same for int8's scales, in floats.
  u32 first_row = 0;
  u32 rows = 0;
  u32 width = 0;
  u32 ids = 0;
  Pooling pooling = Pooling::none;
  u32 bag_offsets = 0;
  u32 column = 0;
  u32 first_four = 0;  ///< The first of a sample's items that works on this field.
};

/// A table, or the part of one that lies in a shard.
struct TableJob {
  /// The `column` of a table whose uses differ in column or in weight.
  static constexpr u32 kMixedUses = ~0U;

  u64 values = 0;     ///< Where the part starts in its shard.
  u64 scales = 0;     ///< The same for int8's scales, in floats.
  u64 row_state = 0;  ///< The same, in state with one element for each row.
  u64 sums = 0;       ///< Where the table starts in an array with a row for each slot.
  u64 pieces = 0;
  u32 first_row = 0;
  u32 rows = 0;
  u32 width = 0;
  u32 lanes = 0;  ///< The items that share a row.
  u32 slot_count = 0;
  u32 records = 0;
  u32 piece_lists = 0;
  u32 uses = 0;
  u32 use_capacity = 0;
  u32 column = 0;  ///< Where the table's one field starts in the output.
  u32 table = 0;
  u32 slot_rows = 0;
};

/// The job a work-group has, and where in it the group starts.
struct GroupTask {
  u32 job = 0;
  u32 row = 0;
  u32 column = 0;
};

/// The slots or pieces of a job that a work-group has: a few from `first` on, and again at every
/// `stride`. A launch can thus have the groups that a usual batch needs, and serve any batch.
struct RowTask {
  u32 job = 0;
  u32 first = 0;
  u32 stride = 0;
};

/// A row for each struct. One of zeros follows them: Mesa's llvmpipe runs a loop's body once more
/// with no item active, and still makes the loads that all items share, by the indices found there.
template <class Struct>
Tensor upload_structs(Device& device, std::vector<Struct> structs) {
  const u64 count = structs.size();
  structs.emplace_back();
  const Tensor tensor = make_tensor(device, count + 1, sizeof(Struct) / Tensor::kElementBytes);
  upload(device, tensor, structs.data());
  return tensor.slice_rows(0, count);
}

/// The same for two kinds of struct, in one buffer. The first kind has an even number of words.
template <class First, class Second>
std::pair<Tensor, Tensor> upload_together(Device& device, const std::vector<First>& first,
                                          const std::vector<Second>& second) {
  constexpr u64 kFirstWords = sizeof(First) / Tensor::kElementBytes;
  constexpr u64 kSecondWords = sizeof(Second) / Tensor::kElementBytes;
  const u64 middle = (first.size() + 1) * kFirstWords;
  const Tensor both = make_tensor(device, 1, middle + (second.size() + 1) * kSecondWords);
  std::vector<u32> words(both.size());
  std::ranges::copy(std::as_bytes(std::span(first)), reinterpret_cast<std::byte*>(words.data()));
  std::ranges::copy(std::as_bytes(std::span(second)),
                    reinterpret_cast<std::byte*>(words.data() + middle));
  upload(device, both, words.data());
  return {both.view(0, first.size(), kFirstWords), both.view(middle, second.size(), kSecondWords)};
}

/// The first two arguments of a kernel that has a group for each task.
struct JobList {
  Tensor jobs;
  Tensor tasks;
  Grid grid;
};

/// Whether an item takes whole rows, as suits a processor, or one four of a row, as suits a GPU.
inline bool takes_whole_rows(const EmbeddingSetup& setup) {
  return !setup.device->info().takes_gpu_forms();
}

/// The items in a group that works on slots.
u32 slot_group_size(const Device& device);

/// The slots of a table that launches are sized for.
u64 expected_slots(const EmbeddingSetup& setup, u32 table);

/// A job for each field, which looks up no rows yet. With a `projected_width`, all have that width
/// and are added. Those of tables that are not chosen have no width, and get no work.
std::vector<FieldJob> field_jobs(const EmbeddingSetup& setup, TableChoice choice,
                                 u32 projected_width = 0);

/// Pools and combines fields from one buffer of rows.
class LookupPlan {
 public:
  LookupPlan(const EmbeddingSetup& setup, std::vector<FieldJob> fields, bool add);

  /// `steps` comes from finish_steps().
  void run(const Tensor& values, const Tensor& output, const Tensor& bias, u32 steps) const;

  const Tensor& fields() const { return fields_; }
  /// For each four of a sample's output, the first field that it comes from.
  const Tensor& owners() const { return owners_; }
  u32 fields_added() const { return fields_added_; }

 private:
  const EmbeddingSetup* setup_;
  Tensor fields_;
  Tensor owners_;
  u32 fields_added_ = 1;
};

/// Sums a gradient's rows by slot: first the pieces of hot slots, level by level, then the slots.
class SumPlan {
 public:
  /// `sum_offsets` says where each table's sums go.
  SumPlan(const EmbeddingSetup& setup, const std::vector<FieldJob>& fields,
          const std::vector<u64>& sum_offsets);

  void sum_pieces(const Tensor& gradient, u32 first_level = 1) const;
  void sum_slots(const Tensor& gradient, const Tensor& sums) const;

  const Tensor& fields() const { return fields_; }
  const Tensor& pieces() const { return pieces_; }
  const Tensor& jobs() const { return slots_.jobs; }
  /// For groups of kGroupSize, so that they can share a launch with tiled products.
  const std::vector<RowTask>& first_level_tasks() const { return first_level_tasks_; }
  const std::vector<TableJob>& tables() const { return tables_; }

 private:
  const EmbeddingSetup* setup_;
  std::vector<TableJob> tables_;
  Tensor fields_;
  Tensor pieces_;
  std::vector<RowTask> first_level_tasks_;
  std::vector<JobList> levels_;
  JobList slots_;
};

/// A job for each table, with the width and column that its `fields` have.
std::vector<TableJob> table_jobs(const EmbeddingSetup& setup, const std::vector<FieldJob>& fields,
                                 const std::vector<u64>& sum_offsets);

/// For each shard, work on the slots of the tables that have a part in it.
std::vector<JobList> shard_jobs(const EmbeddingSetup& setup, const std::vector<TableJob>& tables,
                                bool skip_frozen);

}  // namespace weft
