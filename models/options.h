#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/data/options.h"
#include "weft/models/trainer.h"

namespace weft {

/// For Task::ranking, which Recommender::train takes.
struct RankingOptions {
  std::string user;
  std::string item;
  std::string users;  ///< A file of side columns, joined by `user`.
  std::string items;
  std::optional<u64> negatives;
  std::optional<double> temperature;
  std::optional<double> recency;
  std::optional<double> trend;
  std::optional<u64> window;
  std::optional<u64> blocks;
};

/// How much time the defaults may spend.
enum class Preset { fast, standard, best };

/// An option whose default does not depend on the data. It reads as a plain value, and still knows
/// whether it was given.
template <class T, int kDefault = 0>
class Defaulted {
 public:
  using value_type = T;

  Defaulted() = default;
  Defaulted(T value) : given_(value) {}   // NOLINT(google-explicit-constructor)
  operator T() const { return value(); }  // NOLINT(google-explicit-constructor)

  T value() const { return given_.value_or(static_cast<T>(kDefault)); }
  bool has_value() const { return given_.has_value(); }
  void reset() { given_.reset(); }

 private:
  std::optional<T> given_;
};

/// What a user asks of one training run. Each member is a flag of `weft train` and a key of its
/// config file; option_list() says what it means. What is left empty is chosen from the data.
struct WEFT_API TrainOptions {
  ReadOptions read;
  ColumnOptions columns;
  std::string validation;

  std::optional<Preset> preset;
  std::string model;
  std::vector<std::string> embedding_size;
  std::optional<std::vector<u64>> hidden;
  std::vector<u64> bottom;
  Defaulted<u64, 2> cross_layers;
  std::optional<u64> number_pieces;
  std::vector<std::string> init_embeddings;
  std::vector<std::string> freeze;
  std::optional<u64> auto_cross;
  std::optional<std::vector<std::string>> statistics;
  std::optional<std::vector<std::string>> in_range_only;
  std::optional<u64> ensemble;

  std::optional<u64> batch_size;
  std::optional<u64> epochs;
  std::optional<u64> patience;
  std::optional<double> extra_patience;
  std::optional<bool> refit;
  std::optional<u64> validation_folds;
  Defaulted<u64> max_steps;
  std::optional<OptimizerKind> optimizer;
  std::optional<OptimizerKind> table_optimizer;
  std::optional<double> lr;
  std::optional<double> table_lr;
  std::optional<double> weight_decay;
  std::optional<double> table_weight_decay;
  std::optional<double> table_epsilon;
  Defaulted<double> l1;
  std::optional<double> dropout;
  std::optional<double> id_dropout;
  Defaulted<double> clip;
  Defaulted<Schedule> schedule;
  Defaulted<u64> warmup;
  std::optional<double> average;
  Defaulted<Precision> precision;
  Defaulted<ElementType> table_precision;
  std::optional<u64> forget_after;
  Defaulted<u64> seed;
  std::string stop_metric;

  RankingOptions ranking;

  // These are not stored with the model.
  std::string backend;
  Defaulted<u64> threads;
  std::string out;
  std::string from;
  std::string log;
  std::string cache;
  std::string checkpoint;
  Defaulted<u64> checkpoint_every;
  std::string resume;

  /// The names of the texts and lists above that were given as empty, which set() notes.
  std::vector<std::string> given_empty;
  /// The names of the options that set() has put over a model's complete config.
  std::vector<std::string> overrides;

  /// Sets one option from text, as its flag would; a list is separated by commas, and an entry
  /// with a comma goes in double quotes. `_` in a name may stand for `-`. An unknown name or a bad
  /// value is an error.
  void set(std::string_view name, std::string_view value);
  /// Sets the options in a JSON object. `origin` names it in errors.
  void merge_json(std::string_view json, std::string_view origin = "the config");
  /// The options that are set and shape the model, in the form merge_json takes.
  std::string to_json() const;
};

struct OptionInfo {
  std::string_view name;
  std::string_view value;  ///< "N", "A,B" and so on; empty for a switch, which takes true or false.
  std::string_view group;  ///< "Files", "Columns", "Model", "Training" or "Run".
  std::string_view help;
  bool is_list = false;
};

WEFT_API std::vector<OptionInfo> option_list();

}  // namespace weft
