#pragma once

#include "weft/data/infer/cross_inputs.h"
#include "weft/data/load.h"

namespace weft {

/// Reads the inputs of crosses from encoded rows, and writes their ids. The state must outlive it.
class CrossCoder {
 public:
  explicit CrossCoder(const Schema::State& state);

  /// From 1 to the input's range, or Schema::kReservedRow for an id that training did not keep.
  u32 value(CrossInput input, std::span<const u32> ids, std::span<const float> numbers,
            u64 row) const {
    if (!input.is_number) {
      return state_.tables[state_.fields[input.index].table].serial_of(
          ids[row * single_ids_ + slots_[input.index]]);
    }
    const float share = (numbers[row * numbers_ + input.index] + 1) / 2;
    return 1 + std::min(static_cast<u32>(share * input.bins), input.bins - 1);
  }

  /// Of the inputs' values, unless one is an id that training did not keep.
  std::optional<u64> hash(const std::vector<CrossInput>& inputs, std::span<const u32> ids,
                          std::span<const float> numbers, u64 row) const;

  void encode(u32 field, std::span<u32> ids, std::span<const float> numbers, u64 begin,
              u64 end) const;

  u32 single_ids() const { return single_ids_; }
  /// A field's place among a row's single ids, or else among its bags.
  u32 slot(u32 field) const { return slots_[field]; }

 protected:
  const Schema::State& state_;

 private:
  std::vector<u32> slots_;
  u32 single_ids_ = 0;
  u64 numbers_;
};

/// The ranges within which each combination of a cross has its own row. Empty if it hashes all.
std::vector<u64> exact_ranges(const Schema::State& state, const SchemaField& cross);
u64 exact_row_count(const std::vector<u64>& ranges);

/// The data as loading would have made it, had --cross named these too.
TrainingData with_crosses(const TrainingData& data, const std::vector<std::string>& names,
                          Threads& threads);

}  // namespace weft
