#pragma once

#include "weft/data/encode/crosses.h"

namespace weft {

/// What is left out of a row whose date lies outside the training range.
struct DateMask {
  u32 range_field = 0;  ///< It has the out-of-vocabulary row for such a date.
  std::vector<u32> fields;
  std::vector<u32> numbers;
  /// The date's time, if that stays, and training blurs it in the rows that it masks.
  std::optional<u32> blurred;
};

std::vector<DateMask> date_masks(const Schema::State& state);

/// Completes encoded rows with what a schema derives from their other inputs: crosses, target
/// statistics, and the masks of dates. The state must outlive it.
class DerivedInputs : public CrossCoder {
 public:
  explicit DerivedInputs(const Schema::State& state)
      : CrossCoder(state), masks_(date_masks(state)) {}

  void complete(std::span<u32> ids, std::span<float> numbers, u64 begin, u64 end) const;
  void apply_masks(std::span<u32> ids, std::span<float> numbers, u64 begin, u64 end) const;

 private:
  std::vector<DateMask> masks_;
};

/// A copy of rows' ids and numbers that may be written, with room for all of a schema's inputs.
struct OpenRows {
  /// `rows` may have been encoded before inputs were derived; dates then count as in range.
  OpenRows(const Dataset& rows, const Schema::State& state, Threads& threads);

  Dataset data;
  std::span<u32> ids;
  std::span<float> numbers;
};

/// Rows with all the inputs of `state`, from rows that were encoded before some were derived.
Dataset with_derived_inputs(const Dataset& rows, const Schema::State& state, Threads& threads);
/// The same if the rows have just the inputs that come from columns, as load_training_data()'s do.
/// Any others are returned as they are.
Dataset completed_for(const Schema::State& state, const Dataset& rows, Threads& threads);

}  // namespace weft
