#include "weft/models/training/earlier_model.h"

#include <algorithm>
#include <map>

#include "weft/data/encode/growth.h"
#include "weft/data/encode/id_usage.h"
#include "weft/models/store/stored_config.h"
#include "weft/models/tuning/defaults.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

using OptionsByName = nlohmann::ordered_json;

bool is_adagrad(std::optional<OptimizerKind> kind) {
  return kind == OptimizerKind::adagrad || kind == OptimizerKind::rowwise_adagrad;
}

/// A default may have added to a list that was given.
bool is_within(const OptionsByName& given, const OptionsByName& stored) {
  if (given == stored || !given.is_array() || !stored.is_array()) return given == stored;
  return !given.empty() && std::ranges::all_of(given, [&](const OptionsByName& entry) {
    return entry.is_string() && std::find(stored.begin(), stored.end(), entry) != stored.end();
  });
}

/// The index of each table, by the name of its matrix in each set.
std::map<std::string, u32> tables_by_matrix(const Network& network, const std::string& prefix) {
  std::map<std::string, u32> tables;
  for (const Network::TableSetInfo& set : network.table_sets()) {
    for (u32 table = 0; table < set.shapes.size(); ++table)
      tables[prefix + set.name + "." + network.table_names()[table]] = table;
  }
  return tables;
}

void fill_matrix(Device& device, const NamedMatrix& matrix,
                 FunctionRef<float(u64 row, u64 column)> value) {
  matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
    matrix.pick_held(first, {host, piece.size()}, [&](u64 element, std::span<float> values) {
      for (float& one : values) {
        one = value(element / matrix.columns, element % matrix.columns);
        ++element;
      }
    });
    matrix.write(device, first, {host, piece.size()});
  });
}

}  // namespace

EarlierModel::EarlierModel(const std::string& path)
    : model_(Model::load(path, open_device("cpu", {.threads = 1}))) {}

TrainOptions EarlierModel::options_under(const TrainOptions& given) const {
  // These say how long to train and on what, which is new with each day's rows.
  constexpr const char* kOfOneRun =
      "split-by preset init-embeddings validation epochs patience extra-patience refit max-steps "
      "lr schedule warmup precision seed";
  TrainOptions stored = with_defaults_before_presets(description().options);
  stored.ensemble = description().members.size();
  const OptionsByName before = stored_config(stored);
  const OptionsByName asked = stored_config(given);
  const OptionsByName blank = stored_config({});
  OptionsByName kept = OptionsByName::object();
  for (const OptionInfo& option : option_list()) {
    const std::string name(option.name);
    if (option.group == "Files" || is_one_of(name, kOfOneRun)) continue;
    const OptionsByName has = before.value(name, OptionsByName());
    const OptionsByName wants = asked.value(name, OptionsByName());
    const bool is_given = wants != blank.value(name, OptionsByName());
    const bool is_fixed = option.group != "Training" && name != "freeze";
    if (is_given && is_fixed && !is_within(wants, has) && wants != OptionsByName{"none"}) {
      const auto text = [](const OptionsByName& value) {
        return value.dump(-1, ' ', false, OptionsByName::error_handler_t::replace);
      };
      fail(ErrorCode::invalid_argument,
           "--from takes the columns and the network from its model, which has {}; leave out --{} "
           "{}",
           has.is_null() ? "no --" + name : fmt::format("--{} {}", name, text(has)), name,
           text(wants));
    }
    if (!has.is_null() && (is_fixed || !is_given)) kept[name] = has;
  }
  TrainOptions options = given;
  options.merge_json(kept.dump(-1, ' ', false, OptionsByName::error_handler_t::replace));
  options.init_embeddings.clear();
  // At the rates that a first training may use, one day's ids learn their noise.
  constexpr double kMostAdagradRate = 0.05;
  if (!given.table_lr && options.table_lr && is_adagrad(options.table_optimizer))
    options.table_lr = std::min(*options.table_lr, kMostAdagradRate);
  if (!options.read.missing) options.read.missing = stored.read.missing;
  return options;
}

void EarlierModel::copy_weights(Device& device, const Schema& grown, const Network& network,
                                const Weights& weights, u64 member) const {
  const std::map<std::string, u32> tables = tables_by_matrix(network, "");
  for (const NamedMatrix& matrix : weights.matrices(network)) {
    const std::vector<float> old = model_.matrix(matrix.name, member);
    const auto table = tables.find(matrix.name);
    const std::vector<u32> rows =
        table == tables.end() ? std::vector<u32>()
                              : rows_before(model_.schema().state(), grown.state(), table->second);
    fill_matrix(device, matrix, [&](u64 row, u64 column) {
      return old.at((rows.empty() ? row : rows[row]) * matrix.columns + column);
    });
  }
}

std::vector<float> EarlierModel::counts_of(u32 table) const {
  const Schema::State& state = model_.schema().state();
  const u64 rows = state.tables[table].rows;
  const bool is_ranked = state.tables[table].kind == SchemaTable::Kind::ids;
  std::vector<float> counts(rows);
  for (const SchemaField& field : state.fields) {
    if (field.table != table || rows < 2) continue;
    const IdUsage usage = field.usage.value_or(IdUsage());
    const double lookups = usage.ids_in_row * static_cast<double>(description().train_rows);
    for (const auto& [first, count, share] : zipf_octaves(rows - 1, is_ranked ? usage.skew : 0)) {
      for (u64 rank = first; rank < first + count; ++rank)
        counts[1 + rank] += static_cast<float>(lookups * share / static_cast<double>(count));
    }
  }
  return counts;
}

void EarlierModel::prime_optimizer(Device& device, const Schema& grown, const TrainOptions& options,
                                   const Network& network, const Trainer& trainer) const {
  if (!is_adagrad(options.table_optimizer)) return;
  // A sample's gradient is about a half, as a coin's error is, over the batch size.
  constexpr float kSquareOfSample = 0.25F;
  const auto batch_size = static_cast<float>(options.batch_size.value_or(1));
  const std::map<std::string, u32> tables = tables_by_matrix(network, "first.");
  for (const NamedMatrix& matrix : trainer.state()) {
    const auto table = tables.find(matrix.name);
    if (table == tables.end()) continue;
    const std::vector<float> counts = counts_of(table->second);
    const std::vector<u32> rows =
        rows_before(model_.schema().state(), grown.state(), table->second);
    fill_matrix(device, matrix, [&](u64 row, u64) {
      return kSquareOfSample * counts[rows[row]] / (batch_size * batch_size);
    });
  }
}

}  // namespace weft
