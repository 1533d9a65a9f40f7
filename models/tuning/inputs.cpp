#include "weft/models/tuning/inputs.h"

#include <algorithm>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/date_ranges.h"
#include "weft/data/encode/target_encodings.h"
#include "weft/models/tuning/column_checks.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/input_search.h"
#include "weft/models/tuning/option_table.h"

namespace weft {
namespace {

Words names_in(const std::optional<Words>& list) {
  return list && *list != Words{"none"} ? *list : Words();
}

/// In a regression, the mean target of a text's id is so near the answer that a network passes it
/// on, and never learns from the words what to expect of a rare id.
Words without_texts(Words combinations, const Schema& schema) {
  if (schema.task() != Task::regression) return combinations;
  const Words texts = schema.text_columns();
  std::erase_if(combinations, [&](const std::string& combination) {
    const Words columns = split_text(combination, "*");
    return std::ranges::find_first_of(columns, texts) != columns.end();
  });
  return combinations;
}

}  // namespace

TrainingData with_found_inputs(const TrainingData& data, TrainOptions& options, Threads& threads) {
  constexpr u64 kMostCrosses = 8;
  if (!options.from.empty()) return data;
  const bool is_open = data.validation.rows > 0;
  if (!options.auto_cross)
    options.auto_cross = is_open && options.columns.cross.empty() ? kMostCrosses : 0;
  if (!options.statistics) {
    options.statistics = without_texts(
        find_statistics(data, is_open ? most_statistics(preset_for(options, data)) : 0, threads),
        data.schema);
  }
  if (!options.in_range_only) options.in_range_only = passing_date_parts(data);
  if (!options.columns.cross.empty()) return data;
  options.columns.cross =
      without_texts(find_crosses(data, options.auto_cross.value(), threads,
                                 /*of_numbers=*/preset_for(options, data) == Preset::fast),
                    data.schema);
  return with_crosses(data, options.columns.cross, threads);
}

TrainingData with_learnt_inputs(const TrainingData& data, const TrainOptions& options,
                                Threads& threads) {
  return with_date_masks(with_target_encodings(data, names_in(options.statistics),
                                               options.forget_after.value_or(0), threads),
                         names_in(options.in_range_only), threads);
}

TrainingData with_inputs_like(const Schema& learnt, TrainingData data, Threads& threads) {
  Schema::State state = learnt.state();
  for (TargetEncoding& encoding : state.encodings) encoding.tallies = std::make_shared<Tallies>();
  data.schema = make_schema(std::move(state));
  return with_learnt_inputs(data, {}, threads);
}

}  // namespace weft
