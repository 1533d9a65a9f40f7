#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/runtime/base.h"

namespace weft {

/// The options that a trial varies, each with its value as a flag would take it.
using TrialSettings = std::vector<std::pair<std::string, std::string>>;

/// In the order of a leaderboard.
enum class TrialStatus { finished, stopped, diverged, failed };

/// One network of a sweep, and how it did.
struct Trial {
  u64 number = 0;  ///< From 1, in the order that trials start.
  TrialSettings settings;
  /// Identifies the encoded rows, the complete options and how they were judged; then, after a +,
  /// the rest of the Fingerprint.
  std::string key;
  TrialStatus status = TrialStatus::failed;
  std::string message;
  /// The best validation score so far, after each epoch of the first network on the first fold.
  std::vector<double> curve;
  std::vector<double> scores;  ///< For each fold.
  u64 epochs = 0;              ///< Trained, over all folds.
  u64 best_epoch = 0;          ///< The mean over the folds.
  double seconds = 0;
  std::string device;
  std::string model_key;  ///< key_of_model(), if its model was saved as the best so far.

  /// The mean over the folds; of a stopped trial, the best that it reached.
  std::optional<double> score() const;
};

struct Leaderboard {
  std::string metric;
  /// Those that finished, best first; then those that were stopped; then the rest.
  std::vector<Trial> trials;
};

std::string to_json(const Leaderboard& leaderboard);
std::string_view to_string(TrialStatus status);
/// "--lr 0.01 --hidden 64,32".
std::string as_flags(const TrialSettings& settings);

/// The checksum of the model at `path`, or nothing if there is no sound one.
std::string key_of_model(const std::string& path);
/// With its spread over any folds; empty if it has none.
std::string score_text(const Trial& trial);
/// Tells of a trial that has ended, as one of so many.
std::string trial_line(const Trial& trial, u64 done, u64 total);
/// One line of JSON.
std::string to_json(const Trial& trial);
/// Throws bad_input, with the reason alone.
Trial trial_from_json(std::string_view text);

}  // namespace weft
