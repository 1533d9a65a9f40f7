#include "weft/models/metrics.h"

namespace weft {

std::vector<std::pair<std::string, double>> Metrics::named() const {
  std::vector<std::pair<std::string, double>> all;
  const auto add = [&](const char* name, const std::optional<double>& value) {
    if (value) all.emplace_back(name, *value);
  };
  add("loss", loss);
  add("auc", auc);
  add("log_loss", log_loss);
  add("accuracy", accuracy);
  add("rmse", rmse);
  add("mae", mae);
  add("pr_auc", pr_auc);
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

std::optional<double> Metrics::find(std::string_view name) const {
  for (const auto& [own, value] : named()) {
    if (own == name) return value;
  }
  return std::nullopt;
}

bool Metrics::is_better_than(const Metrics& other, std::string_view name) const {
  const double rise = find(name).value_or(0) - other.find(name).value_or(0);
  if (rise == 0) return objective() < other.objective();
  return (rise > 0) == (name.ends_with("auc") || name.ends_with("accuracy"));
}

}  // namespace weft
