#include <algorithm>
#include <map>

#include "weft/models/inference/held_rows.h"
#include "weft/models/inference/importance.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/inference/scorer.h"
#include "weft/models/report/model_report.h"
#include "weft/support/atomic_file.h"
#include "weft/support/command_files.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// A scorer for each value of one column.
class GroupScorers {
 public:
  GroupScorers(TargetObjective objective, std::string column)
      : objective_(std::move(objective)), column_(std::move(column)) {}

  Scorer& of(std::string_view cell) {
    constexpr u64 kMostGroups = 100'000;
    cell = trimmed(cell);
    if (const auto found = scorers_.find(cell); found != scorers_.end()) return found->second;
    if (scorers_.size() == kMostGroups) {
      fail(ErrorCode::bad_input, "--by names {}, which has more than the limit of {} values",
           shown(column_), kMostGroups);
    }
    return scorers_.try_emplace(std::string(cell), objective_, Scorer::Detail::full).first->second;
  }

  std::vector<GroupEvaluation> finish() {
    std::multimap<double, GroupEvaluation> ordered;
    for (auto& [value, scorer] : scorers_) {
      const double number = value.empty() ? NAN : read_number(value).under(false);
      ordered.insert(
          {std::isnan(number) ? INFINITY : number, {value, scorer.finish(), scorer.baseline()}});
    }
    std::vector<GroupEvaluation> groups;
    groups.reserve(ordered.size());
    for (auto& entry : ordered) groups.push_back(std::move(entry.second));
    return groups;
  }

 private:
  TargetObjective objective_;
  std::string column_;
  std::map<std::string, Scorer, std::less<>> scorers_;
};

}  // namespace

Evaluation Model::evaluate(const Source& source) const { return evaluate(source, {}); }

Evaluation Model::evaluate(const Source& source, const EvaluationOptions& options) const {
  const OutputClaims claims =
      options.report.empty()
          ? OutputClaims()
          : CommandFiles().reads(source.paths).writes("the report", options.report).claim();
  const ImportanceOptions permuting{.repeats = 3};
  Scorer all(target_objective(network()), Scorer::Detail::full);
  GroupScorers groups(all.objective(), options.by);
  RowSample sample(schema(), permuting.rows, permuting.seed);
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
  if (!options.report.empty()) {
    const Dataset rows = sample.rows();
    write_text_file(options.report, model_report_html(*this, evaluation, options.by, rows,
                                                      importance_on(*this, rows, permuting)));
  }
  return evaluation;
}

}  // namespace weft
