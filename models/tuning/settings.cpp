#include "weft/models/tuning/settings.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "weft/data/infer/target_roles.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/model.h"
#include "weft/models/store/stored_layers.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kMostUnits = u64{1} << 20;

void check_range(std::string_view flag, u64 value, u64 least, u64 most) {
  require(value >= least && value <= most, "{} must be from {} to {}, not {}", flag, least, most,
          value);
}

u32 embedding_size_in(const std::string& entry) {
  const u64 size = parse_whole("--embedding-size", split_assignment(entry).value);
  check_range("--embedding-size", size, 1, kMostUnits);
  return static_cast<u32>(size);
}

/// Empty if --validation names a file.
std::optional<double> validation_fraction(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const bool is_number =
      std::from_chars(text.data(), end, number).ptr == end && std::isfinite(number);
  // A file may be named like a date: 2024-01-31, or 20240131.
  std::error_code unreadable;
  if (!is_number || (number >= 1 && std::filesystem::exists(text, unreadable))) return {};
  const double fraction = parse_amount("--validation", text);
  require(fraction < 1, "--validation takes a file or a fraction below 1, not {}", text);
  return fraction;
}

}  // namespace

void check_options(const TrainOptions& options) {
  constexpr u64 kMostRows = u64{1} << 24;

  require(options.model != kCustomModel,
          "a network that was built in C++ is served here, but only its own program can train it");
  parse_choice("--model", options.model, architecture_names());
  validation_fraction(options.validation);
  const RankingOptions& ranking = options.ranking;
  require(options.columns.task == Task::ranking ||
              (!options.columns.task && !options.from.empty()) ||
              ((ranking.user + ranking.item + ranking.users + ranking.items).empty() &&
               !ranking.negatives && !ranking.temperature && !ranking.recency),
          "--user, --item and the other options of ranking need --task ranking");
  check_losses(options.columns.loss);
  for (const std::string& entry : options.embedding_size) embedding_size_in(entry);
  for (const u64 units : options.hidden.value_or(std::vector<u64>()))
    check_range("--hidden", units, 1, kMostUnits);
  for (const u64 units : options.bottom) check_range("--bottom", units, 1, kMostUnits);
  check_range("--cross-layers", options.cross_layers, 1, 64);
  check_range("--number-pieces", options.number_pieces.value_or(0), 0, 1024);
  check_range("--ensemble", options.ensemble.value_or(1), 1, 1024);
  check_range("--auto-cross", options.auto_cross.value_or(0), 0, 64);
  check_range("--batch-size", options.batch_size.value_or(1), 1, kMostRows);
  check_range("--epochs", options.epochs.value_or(1), 1, kMostRows);
  check_range("--patience", options.patience.value_or(0), 0, kMostRows);
  check_range("--threads", options.threads, 0, 1024);
  require(options.table_precision != ElementType::int8,
          "--table-precision takes fp32 or fp16; `weft quantize` makes int8 of a trained model");
  require(options.lr.value_or(1) > 0, "--lr must be above 0");
  require(options.table_lr.value_or(1) > 0,
          "--table-lr must be above 0; --freeze keeps a table as it is");
  require(static_cast<float>(options.table_epsilon.value_or(1)) > 0,
          "--table-epsilon must be above 0");
  require(options.extra_patience.value_or(0) <= 1000, "--extra-patience must be at most 1000");
  require(options.forget_after.value_or(0) <= UINT8_MAX, "--forget-after must be at most 255");
  require(options.dropout.value_or(0) < 1, "--dropout must be below 1, not {}",
          options.dropout.value_or(0));
  require(options.l1 == 0 || options.optimizer == OptimizerKind::ftrl ||
              options.table_optimizer == OptimizerKind::ftrl,
          "--l1 needs --optimizer ftrl or --table-optimizer ftrl");
  for (const std::string& entry : options.init_embeddings) {
    if (split_assignment(entry).name.empty()) {
      fail(ErrorCode::invalid_argument, "--init-embeddings takes COLUMN=FILE, not {}",
           shown(entry));
    }
  }
}

DeviceOptions device_options(const TrainOptions& options) {
  return {.threads = static_cast<u32>(options.threads), .precision = options.precision};
}

LoadOptions load_options(const TrainOptions& options) {
  LoadOptions load{
      .columns = options.columns, .seed = options.seed, .cache_directory = options.cache};
  if (const std::optional<double> fraction = validation_fraction(options.validation)) {
    load.validation_fraction = *fraction;
  } else {
    load.validation = Source{.paths = {options.validation}, .read = options.read};
  }
  return load;
}

Architecture architecture_for(const TrainOptions& options, const Schema& schema) {
  const std::vector<std::string> names = architecture_names();
  Architecture architecture{.name = names[parse_choice("--model", options.model, names)],
                            .outputs = outputs_for(schema),
                            .hidden = options.hidden.value(),
                            .bottom = options.bottom,
                            .cross_layers = options.cross_layers,
                            .number_pieces = static_cast<u32>(options.number_pieces.value()),
                            .dropout = static_cast<float>(options.dropout.value()),
                            .table_precision = options.table_precision};
  std::vector<u32>& sizes = architecture.embedding_sizes;
  const std::size_t tables = std::max<std::size_t>(schema.shape().ids.table_rows.size(), 1);
  for (const std::string& entry : options.embedding_size) {
    if (split_assignment(entry).name.empty()) sizes.assign(tables, embedding_size_in(entry));
  }
  for (const std::string& entry : options.embedding_size) {
    const std::string column = split_assignment(entry).name;
    if (!column.empty()) sizes.at(schema.table_of(column)) = embedding_size_in(entry);
  }
  for (const std::string& column : options.freeze)
    architecture.frozen_tables.push_back(schema.table_of(column));
  return architecture;
}

Network network_for(const Architecture& architecture, const Schema& schema) {
  std::vector<std::string> names;
  for (u32 table = 0; table < schema.shape().ids.table_rows.size(); ++table)
    names.push_back(schema.table_name(table));
  Network network = architecture.layers.empty()
                        ? build_network(architecture, schema.shape(), std::move(names))
                        : network_from_json(architecture.layers, schema.shape(), std::move(names));
  network.store_tables_as(architecture.table_precision);
  set_targets(network, schema);
  return network;
}

u64 outputs_for(const Schema& schema) {
  u64 outputs = 0;
  for (const Target& target : schema.targets()) outputs += target.outputs();
  return outputs;
}

void set_targets(Network& network, const Schema& schema) {
  require(network.output().width == outputs_for(schema),
          "the network has {}, and its targets need {}", counted(network.output().width, "output"),
          outputs_for(schema));
  network.set_objective(std::make_shared<TargetObjective>(schema.targets()));
}

}  // namespace weft
