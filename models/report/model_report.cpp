#include "weft/models/report/model_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "weft/models/inference/importance.h"
#include "weft/models/report/metric_tables.h"
#include "weft/models/report/target_charts.h"
#include "weft/support/chart.h"
#include "weft/support/html.h"
#include "weft/support/text.h"

namespace weft {
namespace {

std::string report_heading(std::string_view title) {
  return html::element("h2", "", html::escaped(title));
}

std::string scores_card(const Evaluation& evaluation, std::string_view about_baseline) {
  TextTable table{.header = {"metric", "model", "baseline"}};
  auto scores = metric_texts(evaluation.metrics);
  auto baseline = metric_texts(evaluation.baseline);
  for (const auto& [name, value] : evaluation.metrics.named())
    table.rows.push_back({name, scores[name], baseline[name]});
  return html::card("Scores", html::table(table) + html::note(about_baseline));
}

std::string learning_card(const std::vector<MemberSummary>& members, bool is_squared) {
  Chart chart{{"epoch", Chart::Scale::whole},
              {is_squared ? "mean squared error" : "loss", Chart::Scale::fitted}};
  for (const MemberSummary& member : members) {
    const bool is_first = chart.series.empty();
    Chart::Series train{is_first ? "training" : "", 0};
    Chart::Series validation{is_first ? "validation" : "", 1};
    for (const EpochLosses& losses : member.history) {
      const auto epoch = static_cast<double>(losses.epoch);
      const auto hint = [&](double loss) {
        return losses.epoch == member.best_epoch || member.history.size() == 1
                   ? fmt::format("epoch {}: {:.6g}", losses.epoch, loss)
                   : "";
      };
      train.points.push_back({epoch, losses.train, 0, hint(losses.train)});
      if (losses.validation)
        validation.points.push_back({epoch, *losses.validation, 0, hint(*losses.validation)});
    }
    chart.series.insert(chart.series.end(), {train, validation});
  }
  const std::string drawn = chart_html(chart);
  const std::string note = members.size() > 1
                               ? "Each ensemble member has its lines. A dot marks the best epoch."
                               : "A dot marks the best epoch.";
  return html::card("Learning curves",
                    drawn.empty() ? html::note("The model's file has no record of its epochs.")
                                  : drawn + html::note(note));
}

std::string importance_card(const Model& model, const Dataset& sample) {
  constexpr u64 kMostBars = 30;
  const Importances importances = leading_importances(model, sample, kMostBars, 3);
  const std::vector<ColumnImportance>& all = importances.columns;
  const double largest = std::max(all.front().importance, 1e-300);
  std::string bars;
  for (const ColumnImportance& column : std::span(all).first(std::min(all.size(), kMostBars))) {
    bars +=
        html::element("span", "", html::escaped(column.column)) +
        html::element("div", "track", html::bar(0, column.importance / largest, column.column)) +
        html::element("span", "", fmt::format("{:.3g} ± {:.2g}", column.importance, column.spread));
  }
  const u64 columns = model.schema().needed_columns().size();
  const std::string rest =
      columns > kMostBars ? fmt::format(" {} more are not shown.", columns - kMostBars) : "";
  return html::card("Importance",
                    html::element("div", "bars named", bars) +
                        html::note(fmt::format("The rise in {} when a column is permuted.{}",
                                               importances.metric, rest)));
}

std::string groups_section(const Evaluation& evaluation, const std::string& by) {
  constexpr std::size_t kMostGroups = 500;
  if (by.empty()) return "";
  TextTable table = groups_table(evaluation, by);
  const std::size_t all = table.rows.size();
  table.rows.resize(std::min(all, kMostGroups));
  return report_heading("By " + by) + html::table(table) +
         (all > kMostGroups ? html::note(fmt::format("The first {} of {}.", kMostGroups, all))
                            : "");
}

}  // namespace

std::string model_report_html(const Model& model, const Evaluation& evaluation,
                              const std::string& by, const Dataset& sample) {
  constexpr u64 kMostChartedTargets = 20;
  const ModelDescription& about = model.description();
  const bool is_squared =
      is_plain(about.schema.targets()) && about.schema.task() == Task::regression;
  std::string summary = fmt::format("A {} model, scored on {}.", about.architecture.name,
                                    counted(evaluation.metrics.rows, "row"));
  if (sample.rows < evaluation.metrics.rows)
    summary += fmt::format(" The charts are drawn from a random {} of them.", sample.rows);
  std::string body =
      html::note(summary) + html::list(evaluation.input.notes) +
      html::cards(
          scores_card(
              evaluation,
              "The baseline is the constant prediction that has the least loss on these rows.") +
          learning_card(about.members, is_squared) + importance_card(model, sample));
  const std::vector<std::string> lines = about.schema.describe();
  const auto& heads = target_objective(model.network()).heads();
  for (u64 index = 0; index < std::min(heads.size(), kMostChartedTargets); ++index) {
    body += report_heading(heads[index].target.name) + html::note(lines[index]) +
            html::cards(target_cards(model, heads[index], sample));
  }
  if (heads.size() > kMostChartedTargets)
    body += html::note(fmt::format("Only the first {} targets have charts.", kMostChartedTargets));
  return html::page("Weft evaluation", body + groups_section(evaluation, by));
}

std::string ranking_report_html(const Evaluation& evaluation, u64 top, const std::string& by,
                                const MemberSummary& training, bool is_trending) {
  const std::string summary = fmt::format("A ranking model, scored on the {} best items for {}.",
                                          top, counted(evaluation.metrics.rows, "user"));
  return html::page(
      "Weft evaluation",
      html::note(summary) + html::list(evaluation.input.notes) +
          html::cards(scores_card(evaluation, is_trending
                                                  ? "The baseline offers the trending items."
                                                  : "The baseline offers the most popular items.") +
                      learning_card({training}, false)) +
          groups_section(evaluation, by));
}

}  // namespace weft
