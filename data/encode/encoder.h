#pragma once

#include <array>

#include "weft/data/encode/derived_inputs.h"
#include "weft/data/encode/target_encoder.h"
#include "weft/data/encode/term_bags.h"

namespace weft {

/// Turns the rows of a RawTable into Datasets by a Schema. The table may grow, or have its rows
/// replaced, between calls.
class Encoder {
 public:
  Encoder(Schema schema, const RawTable& table);

  /// Returns the rows that are not held out, and those that are. With `consume`, the table's rows
  /// are freed as they are encoded, so that the data is never held twice. Only the rows from
  /// `first` up to `end` count.
  std::array<Dataset, 2> encode(const RowSplit& held_out, const std::shared_ptr<PageStore>& store,
                                bool consume, Threads& threads, u64 first = 0, u64 end = ~u64{0});

  /// For each row of the table, whether it has a class that the schema lacks.
  RowSplit unknown_labels(Threads& threads);
  const TargetEncoder& targets() const { return targets_; }

  /// Must be called when the table's dictionaries have been emptied.
  void forget_codes();

  /// For each field, how many ids have gone to the out-of-vocabulary row.
  const std::vector<u64>& unseen() const { return unseen_; }
  const std::string& first_unseen(size_t field) const { return first_unseen_[field]; }
  /// For each column, how many dates have lain outside its range.
  const std::vector<u64>& dates_outside() const { return dates_outside_; }

 private:
  struct Part;
  struct Run;

  const RawColumn& raw(u32 column) const { return table_.columns[raw_index_[column]]; }
  void map_new_codes(Threads& threads);
  void encode_run(const Run& run);
  u64 encode_ids(const Run& run, u32 field) const;
  void encode_terms(const Run& run, u32 field) const;
  u64 bag_size(const RawBlock& block, u64 row, u32 field) const;
  void count_dates_outside(const Run& run);

  Schema schema_;
  const Schema::State& state_;
  const RawTable& table_;
  TargetEncoder targets_;
  DerivedInputs derived_;
  std::vector<u32> raw_index_;  ///< For each column of the schema.
  std::vector<u32> pooled_fields_;
  std::vector<std::vector<u32>> row_by_code_;  ///< For each field.
  std::vector<TermBags> term_bags_;            ///< For each field.
  std::vector<u64> unseen_;
  std::vector<u64> dates_outside_;
  std::vector<std::string> first_unseen_;
};

}  // namespace weft
