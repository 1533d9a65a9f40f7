#include "weft/models/report/target_charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weft/models/inference/row_batches.h"
#include "weft/support/chart.h"
#include "weft/support/html.h"

namespace weft {
namespace {

constexpr std::size_t kMostSeries = 5;

struct Outcome {
  double predicted;
  double actual;
  double weight;
};

/// One of a target's predictions against the truth, by rising prediction.
struct Outcomes {
  std::string name;
  u64 index;  ///< Among the target's predictions.
  std::vector<Outcome> rows;
};

Chart fitted_chart(std::string x, std::string y) {
  return {{std::move(x), Chart::Scale::fitted}, {std::move(y), Chart::Scale::fitted}};
}

double total_weight(std::span<const Outcome> rows) {
  return std::accumulate(rows.begin(), rows.end(), 0.0,
                         [](double sum, const Outcome& row) { return sum + row.weight; });
}

/// What the prediction `index` is for: a value, or 1 where the row has that class.
double actual_value(const TargetObjective::Head& head, const Dataset& rows, u64 row, u64 index) {
  const Target& target = head.target;
  const float* const values =
      &rows.targets[row * (rows.targets.size() / rows.rows) + head.first_value];
  if (target.task == Task::regression) return target.value_of(*values);
  if (target.task == Task::multilabel || std::isnan(*values)) return values[index % target.width()];
  return static_cast<u64>(*values) == index ? 1 : 0;
}

/// The positive class, the commonest of many classes or labels, or quantiles from first to last.
std::vector<Outcomes> chosen_predictions(const TargetObjective::Head& head, const Dataset& rows) {
  const Target& target = head.target;
  if (target.task == Task::binary) return {{target.classes[1], 1, {}}};
  const u64 count = std::min<u64>(head.predictions, kMostSeries);
  std::vector<Outcomes> chosen;
  if (target.task == Task::regression) {
    for (u64 i = 0; i < count; ++i) {
      const u64 index = i * (head.predictions - 1) / std::max<u64>(count - 1, 1);
      const bool is_quantile = target.loss.kind == Loss::Kind::quantile;
      chosen.push_back(
          {is_quantile ? fmt::format("quantile {}", target.loss.parameters[index]) : target.name,
           index,
           {}});
    }
    return chosen;
  }
  std::vector<double> counts(head.predictions);
  for (u64 row = 0; row < rows.rows; ++row) {
    const auto values = labels_of(rows, row, 1).targets.subspan(head.first_value, target.width());
    if (std::isnan(values[0])) continue;
    if (target.task == Task::multiclass) ++counts[static_cast<u64>(values[0])];
    for (u64 i = 0; target.task == Task::multilabel && i < values.size(); ++i)
      counts[i] += values[i];
  }
  while (chosen.size() < count) {
    const auto index = static_cast<u64>(std::ranges::max_element(counts) - counts.begin());
    chosen.push_back({target.classes[index], index, {}});
    counts[index] = -1;
  }
  return chosen;
}

std::vector<Outcomes> outcomes_of(const Model& model, const TargetObjective::Head& head,
                                  const Dataset& rows) {
  std::vector<Outcomes> all = chosen_predictions(head, rows);
  const u64 width = model.prediction_width();
  for_each_batch(model, rows, [&](const Dataset& batch, u64) {
    const std::vector<double> predictions = model.predict(batch);
    for (Outcomes& series : all) {
      for (u64 row = 0; row < batch.rows; ++row) {
        const Outcome outcome{predictions[row * width + head.first_prediction + series.index],
                              actual_value(head, batch, row, series.index),
                              batch.weights.empty() ? 1 : batch.weights[row]};
        if (std::isfinite(outcome.predicted + outcome.actual) && outcome.weight > 0)
          series.rows.push_back(outcome);
      }
    }
  });
  std::erase_if(all, [](const Outcomes& series) { return series.rows.empty(); });
  for (Outcomes& series : all) std::ranges::sort(series.rows, {}, &Outcome::predicted);
  return all;
}

std::string ranking_cards(const std::vector<Outcomes>& all) {
  Chart roc = fitted_chart("false positive rate", "true positive rate");
  Chart precision{{"recall", Chart::Scale::fitted},
                  {"precision", Chart::Scale::fitted, nullptr, true}};
  for (const Outcomes& series : all) {
    double positives = 0;
    double negatives = 0;
    for (const Outcome& row : series.rows) (row.actual > 0 ? positives : negatives) += row.weight;
    if (positives == 0 || negatives == 0) continue;
    std::vector<Chart::Point> rates{{0, 0}};
    std::vector<Chart::Point> precisions;
    double found = 0;
    double wrong = 0;
    for (std::size_t i = series.rows.size(); i-- > 0;) {
      const Outcome& row = series.rows[i];
      (row.actual > 0 ? found : wrong) += row.weight;
      const Chart::Point point{std::min(wrong / negatives, 1.0), std::min(found / positives, 1.0)};
      const bool is_near = point.x + point.y < rates.back().x + rates.back().y + 0.01;
      if (i > 0 && (is_near || series.rows[i - 1].predicted == row.predicted)) continue;
      rates.push_back(point);
      precisions.push_back({point.y, found / (found + wrong)});
    }
    precision.series.push_back({series.name, roc.series.size(), precisions});
    roc.series.push_back({series.name, roc.series.size(), rates});
  }
  if (roc.series.empty()) return "";
  roc.series.push_back({"chance", Chart::kGrey, {{0, 0}, {1, 1}}, Chart::Line::dashed});
  return html::card("ROC curve", chart_html(roc)) +
         html::card("Precision and recall", chart_html(precision));
}

/// Ten runs of equally many rows, or fewer of few rows.
std::vector<std::span<const Outcome>> tenths(std::span<const Outcome> rows) {
  const u64 count = std::clamp<u64>(rows.size() / 5, 1, 10);
  std::vector<std::span<const Outcome>> parts;
  for (u64 i = 0; i < count; ++i) {
    const u64 first = i * rows.size() / count;
    parts.push_back(rows.subspan(first, (i + 1) * rows.size() / count - first));
  }
  return parts;
}

double mean_in(std::span<const Outcome> rows, double Outcome::*member) {
  double sum = 0;
  for (const Outcome& row : rows) sum += row.weight * row.*member;
  return sum / total_weight(rows);
}

double quantile_in(std::span<const Outcome> rows, double share, bool of_residuals) {
  std::vector<Outcome> sorted(rows.begin(), rows.end());
  for (Outcome& row : sorted) row.actual -= of_residuals ? row.predicted : 0;
  std::ranges::sort(sorted, {}, &Outcome::actual);
  double left = share * total_weight(rows);
  for (const Outcome& row : sorted) {
    if ((left -= row.weight) <= 0) return row.actual;
  }
  return sorted.back().actual;
}

std::string calibration_card(const Target& target, const std::vector<Outcomes>& all) {
  const bool of_quantiles = target.loss.kind == Loss::Kind::quantile;
  const bool of_medians = target.loss.kind == Loss::Kind::mae;
  const char* const seen = of_quantiles ? "observed quantile"
                           : of_medians ? "observed median"
                                        : "observed mean";
  Chart chart = target.classes.empty()
                    ? fitted_chart("mean prediction", seen)
                    : fitted_chart("mean predicted probability", "observed share");
  double least = INFINITY;
  double most = -INFINITY;
  for (const Outcomes& series : all) {
    std::vector<Chart::Point> points;
    for (const std::span<const Outcome> part : tenths(series.rows)) {
      const double x = mean_in(part, &Outcome::predicted);
      const double y =
          of_quantiles || of_medians
              ? quantile_in(part, of_medians ? 0.5 : target.loss.parameters[series.index], false)
              : mean_in(part, &Outcome::actual);
      points.push_back(
          {x, y, 0, fmt::format("{} rows: predicted {:.4g}, observed {:.4g}", part.size(), x, y)});
      least = std::min(least, x);
      most = std::max(most, x);
    }
    chart.series.push_back({series.name, chart.series.size(), points});
  }
  chart.series.push_back(
      {"perfect", Chart::kGrey, {{least, least}, {most, most}}, Chart::Line::dashed});
  return html::card(
      "Calibration",
      chart_html(chart) + html::note("Each point is a tenth of the rows, by prediction."));
}

std::string residual_histogram(const std::vector<Outcomes>& all) {
  constexpr std::size_t kBins = 30;
  Chart chart{{"actual less predicted", Chart::Scale::fitted},
              {"share of the rows", Chart::Scale::fitted, nullptr, true}};
  double low = INFINITY;
  double high = -INFINITY;
  for (const Outcomes& series : all) {
    low = std::min(low, quantile_in(series.rows, 0.005, true));
    high = std::max(high, quantile_in(series.rows, 0.995, true));
  }
  const double step = high > low ? (high - low) / kBins : 1;
  for (const Outcomes& series : all) {
    std::vector<double> bins(kBins);
    for (const Outcome& row : series.rows) {
      const double place = (row.actual - row.predicted - low) / step;
      bins[static_cast<std::size_t>(std::clamp(place, 0.0, kBins - 1.0))] += row.weight;
    }
    const double total = total_weight(series.rows);
    std::vector<Chart::Point> outline{{low, 0}};
    for (const double weight : bins) {
      const double left = outline.back().x;
      outline.insert(outline.end(), {{left, weight / total}, {left + step, weight / total}});
    }
    outline.push_back({outline.back().x, 0});
    chart.series.push_back({series.name, chart.series.size(), outline});
  }
  return html::card("Residuals",
                    chart_html(chart) + html::note("The outer bins hold the tails too."));
}

std::string residual_spread(const Outcomes& series) {
  Chart chart = fitted_chart("mean prediction", "actual less predicted");
  for (const int percent : {90, 50, 10}) {
    std::vector<Chart::Point> points;
    for (const std::span<const Outcome> part : tenths(series.rows)) {
      const double residual = quantile_in(part, percent / 100.0, true);
      points.push_back(
          {mean_in(part, &Outcome::predicted), residual, 0, fmt::format("{:.4g}", residual)});
    }
    chart.series.push_back({percent == 50 ? "median" : fmt::format("{}th percentile", percent),
                            chart.series.size(), points});
  }
  return html::card("Residuals by prediction", chart_html(chart));
}

}  // namespace

std::string target_cards(const Model& model, const TargetObjective::Head& head,
                         const Dataset& rows) {
  const std::vector<Outcomes> all = outcomes_of(model, head, rows);
  if (all.empty()) return "";
  const std::string common = calibration_card(head.target, all) + residual_histogram(all);
  return head.target.task == Task::regression ? common + residual_spread(all[all.size() / 2])
                                              : ranking_cards(all) + common;
}

}  // namespace weft
