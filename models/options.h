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
};

/// How much time the defaults may spend.
enum class Preset { fast, standard, best };

/// What a user asks of one training run. Each member is a flag of `weft train` and a key of its
/// config file; option_list() says what it means. What is left empty is chosen from the data.
struct WEFT_API TrainOptions {
  ReadOptions read;
  ColumnOptions columns;
  std::string validation = "0.1";

  std::string model = "wide-deep";
  std::vector<std::string> embedding_size;
  std::optional<std::vector<u64>> hidden;
  std::vector<u64> bottom;
  u64 cross_layers = 2;
  std::optional<u64> number_pieces;
  std::vector<std::string> init_embeddings;
  std::vector<std::string> freeze;
  std::optional<u64> auto_cross;
  std::optional<u64> ensemble;

  std::optional<u64> batch_size;
  std::optional<u64> epochs;
  std::optional<u64> patience;
  u64 max_steps = 0;
  std::optional<OptimizerKind> optimizer;
  std::optional<OptimizerKind> table_optimizer;
  std::optional<double> lr;
  std::optional<double> table_lr;
  std::optional<double> weight_decay;
  std::optional<double> table_weight_decay;
  std::optional<double> table_epsilon;
  double l1 = 0;
  std::optional<double> dropout;
  std::optional<double> id_dropout;
  double clip = 0;
  Schedule schedule = Schedule::constant;
  u64 warmup = 0;
  std::optional<double> average;
  Precision precision = Precision::fp32;
  u64 seed = 0;

  // These do not change the model, and are not stored with it.
  std::string backend;
  u64 threads = 0;
  std::string out;
  std::string log;
  std::string cache;
  std::string checkpoint;
  u64 checkpoint_every = 0;
  std::string resume;

  /// set() and merge_json() set this with `model`. Without it "wide-deep" is only the default, and
  /// gives way to "mlp" where a weight for each id and class would be too many to learn.
  bool model_is_named = false;

  /// Part of the model, like those above `backend`: fp32 or fp16.
  ElementType table_precision = ElementType::fp32;
  // So are these.
  std::optional<Preset> preset;
  std::optional<std::vector<std::string>> statistics;
  std::optional<std::vector<std::string>> in_range_only;
  std::optional<bool> refit;
  std::optional<double> extra_patience;
  std::optional<u64> forget_after;

  /// The model to go on from. Like `backend`, it is not stored.
  std::string from;

  RankingOptions ranking;

  /// Sets one option from text, as its flag would; a list is separated by commas. `_` in a name
  /// may stand for `-`. An unknown name or a bad value is an error.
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
