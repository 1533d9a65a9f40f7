
#include "weft/models/explain.h"
#include "weft/models/inference/held_rows.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/inference/scorer.h"
#include "weft/models/report/metric_tables.h"
#include "weft/models/report/model_report.h"
#include "weft/support/atomic_file.h"
#include "weft/support/command_files.h"
#include "weft/support/interrupt.h"

namespace weft {
namespace {

/// A scorer for each value of one column.
class GroupScorers {
 public:
  GroupScorers(const Scorer& all, std::string column) : all_(all), column_(std::move(column)) {}

  Scorer& of(std::string_view cell) {
    const u32 code = values_.add(trimmed(cell));
    check_group_count(values_.size(), column_);
    if (code == scorers_.size()) scorers_.push_back(all_.sibling());
    return scorers_[code];
  }

  std::vector<GroupEvaluation> finish() {
    std::vector<GroupEvaluation> groups;
    for (Scorer& scorer : scorers_) {
      InterruptScope::check();
      groups.push_back(
          {std::string(values_.text(groups.size())), scorer.finish(), scorer.baseline()});
    }
    sort_groups(groups);
    return groups;
  }

 private:
  const Scorer& all_;
  std::string column_;
  Dictionary values_;
  std::vector<Scorer> scorers_;
};

}  // namespace

Evaluation Model::evaluate(const Source& source, const EvaluationOptions& options) const {
  const OutputClaims claims =
      options.report.empty()
          ? OutputClaims()
          : CommandFiles().reads(source.paths).writes("the report", options.report).claim();
  Scorer all(target_objective(network()), Scorer::Detail::full);
  GroupScorers groups(all, options.by);
  RowSample sample(schema(), ImportanceOptions().rows, 0);
  const auto score_chunk = [&](const EncodedChunk& chunk) {
    if (!options.report.empty()) sample.offer(chunk.data);
    for_each_batch(*this, chunk.data, [&](const Dataset& rows, u64 first) {
      const std::vector<double> predictions = scaled_predictions(rows);
      all.add(predictions, rows);
      for (u64 row = 0; row < rows.rows && !options.by.empty(); ++row)
        groups.of(chunk.kept[0][first + row]).add_row(predictions, rows, row);
    });
  };
  EncodeOptions encoding{.with_targets = true, .keep_flag = "--by"};
  if (!options.by.empty()) encoding.keep = {options.by};
  EncodeSummary input = encode_chunks(source, schema(), encoding, device().threads(), score_chunk);
  Evaluation evaluation{all.finish(), with_notice(device(), std::move(input)), all.baseline(),
                        groups.finish()};
  if (evaluation.metrics.rows == 0)
    fail(ErrorCode::bad_input, "there are no rows with a target to evaluate on");
  if (!options.report.empty())
    write_text_file(options.report,
                    model_report_html(*this, evaluation, options.by, sample.rows()));
  return evaluation;
}

}  // namespace weft
