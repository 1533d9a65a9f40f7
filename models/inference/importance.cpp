#include "weft/models/inference/importance.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/models/inference/held_rows.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/shuffle.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

Importances importance_on(const Model& model, const Dataset& rows,
                          const ImportanceOptions& options) {
  const Metrics whole = score_rows(model, rows);
  Importances result{whole.objective_name(), rows.rows};
  const std::vector<std::string> names = model.schema().needed_columns();
  const auto repeats = static_cast<double>(options.repeats);
  HeldRows mixed(model.schema());
  std::vector<u64> order(rows.rows);
  std::vector<double> rises(options.repeats);
  for (const std::string& name : names) {
    std::vector<char> swapped(names.size());
    swapped[result.columns.size()] = 1;
    for (u64 repeat = 0; repeat < options.repeats; ++repeat) {
      if (options.may_go_on && !options.may_go_on())
        fail(ErrorCode::cancelled, "permuting the columns was stopped");
      Shuffle(rows.rows, options.seed, repeat).fill(0, order);
      mixed.clear();
      for (u64 row = 0; row < rows.rows; ++row)
        mixed.add_mixed({rows, row}, {rows, order[row]}, swapped);
      mixed.derive(model.device().threads());
      rises[repeat] = score_rows(model, mixed.view()).objective() - whole.objective();
    }
    const double mean = std::accumulate(rises.begin(), rises.end(), 0.0) / repeats;
    double squares = 0;
    for (const double rise : rises) squares += (rise - mean) * (rise - mean);
    result.columns.push_back({name, mean, std::sqrt(squares / repeats)});
  }
  std::ranges::stable_sort(result.columns, std::greater(), &ColumnImportance::importance);
  return result;
}

Importances importance(const Model& model, const Source& source, const ImportanceOptions& options) {
  require(options.rows >= 2, "--rows must be at least 2, not {}", options.rows);
  require(options.repeats >= 1 && options.repeats <= 10000,
          "--repeats must be from 1 to 10000, not {}", options.repeats);
  RowSample sample(model.schema(), options.rows, options.seed);
  EncodeSummary input =
      encode_chunks(source, model.schema(), {.with_targets = true}, model.device().threads(),
                    [&](const EncodedChunk& chunk) { sample.offer(chunk.data); });
  if (input.rows < 2) {
    fail(ErrorCode::bad_input,
         "permuting a column needs two rows with a target, and the data has {}",
         counted(input.rows, "such row"));
  }
  Importances result = importance_on(model, sample.rows(), options);
  result.input = with_notice(model.device(), std::move(input));
  return result;
}

}  // namespace weft
