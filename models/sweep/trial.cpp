#include "weft/models/sweep/trial.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "weft/models/store/file_kind.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"
#include "weft/support/text.h"
#include "weft/support/units.h"

namespace weft {
namespace {

constexpr std::array<std::string_view, 4> kTrialStatusNames{"finished", "stopped", "diverged",
                                                            "failed"};

template <class SomeTrial, class Visit>
void visit_plain_fields(SomeTrial& trial, const Visit& visit) {
  visit("message", trial.message), visit("scores", trial.scores), visit("curve", trial.curve);
  visit("epochs", trial.epochs), visit("best_epoch", trial.best_epoch);
  visit("seconds", trial.seconds), visit("device", trial.device), visit("key", trial.key);
  visit("model_key", trial.model_key);
}

}  // namespace

std::optional<double> Trial::score() const {
  if (status == TrialStatus::stopped && !curve.empty()) return curve.back();
  if (status != TrialStatus::finished || scores.empty()) return {};
  return std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(scores.size());
}

std::string score_text(const Trial& trial) {
  const std::optional<double> mean = trial.score();
  if (!mean || trial.scores.size() < 2) return mean ? as_figure(*mean, 5) : "";
  double squares = 0;
  for (const double each : trial.scores) squares += (each - *mean) * (each - *mean);
  return as_figure(*mean, 5) + " ± " +
         as_figure(std::sqrt(squares / static_cast<double>(trial.scores.size() - 1)), 5);
}

std::string trial_line(const Trial& trial, u64 done, u64 total) {
  const std::string outcome =
      trial.score() ? fmt::format("{} after {}", score_text(trial), counted(trial.epochs, "epoch"))
                    : trial.message;
  return fmt::format("[{}/{}] trial {} ({}) {}: {}", done, total, trial.number,
                     as_flags(trial.settings), to_string(trial.status), outcome);
}

std::string_view to_string(TrialStatus status) {
  return kTrialStatusNames.at(static_cast<std::size_t>(status));
}

std::string as_flags(const TrialSettings& settings) {
  std::string flags;
  for (const auto& [name, value] : settings)
    flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", name, value);
  return flags;
}

std::string key_of_model(const std::string& path) {
  try {
    if (!std::filesystem::is_regular_file(path)) return "";
    return fmt::format("{:016x}", reader_of(FileKind::model, path, std::nullopt).checksum());
  } catch (const Error&) {
    return "";
  }
}

std::string to_json(const Trial& trial) {
  using Json = nlohmann::ordered_json;
  Json json{
      {"trial", trial.number}, {"options", Json::object()}, {"status", to_string(trial.status)}};
  for (const auto& [name, value] : trial.settings) json["options"][name] = value;
  if (const std::optional<double> score = trial.score()) json["score"] = *score;
  visit_plain_fields(trial, [&](const char* name, const auto& value) { json[name] = value; });
  return json_text(json);
}

std::string to_json(const Leaderboard& leaderboard) {
  auto trials = nlohmann::ordered_json::array();
  for (const Trial& trial : leaderboard.trials)
    trials.push_back(nlohmann::ordered_json::parse(to_json(trial)));
  return json_text({{"metric", leaderboard.metric}, {"trials", trials}}, 2);
}

Trial trial_from_json(std::string_view text) {
  using Json = nlohmann::ordered_json;
  Trial trial;
  try {
    const Json json = Json::parse(text);
    json.at("trial").get_to(trial.number);
    for (const auto& item : json.at("options").items())
      trial.settings.emplace_back(item.key(), item.value().get<std::string>());
    visit_plain_fields(trial, [&](const char* name, auto& value) { json.at(name).get_to(value); });
    const auto status = json.at("status").get<std::string>();
    const auto known = std::ranges::find(kTrialStatusNames, status);
    if (known == kTrialStatusNames.end())
      fail(ErrorCode::bad_input, "unknown status {}", shown(status));
    trial.status = static_cast<TrialStatus>(known - kTrialStatusNames.begin());
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail(ErrorCode::bad_input, "{}", reason.substr(reason.find(']') + 2, 200));
  }
  if (trial.status <= TrialStatus::stopped && !trial.score())
    fail(ErrorCode::bad_input, "the trial has no score");
  return trial;
}

}  // namespace weft
