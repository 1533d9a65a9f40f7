#include "weft/models/model.h"

#include <map>
#include <mutex>

#include "weft/data/encode/derived_inputs.h"
#include "weft/data/schema_state.h"
#include "weft/models/inference/row_batches.h"
#include "weft/models/layers/stored_layers.h"
#include "weft/models/layers/target_objective.h"
#include "weft/models/step/table_cache.h"
#include "weft/models/store/model_file.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/interrupt.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// A device with a queue takes one thread at a time, and several models may share it.
std::unique_lock<std::mutex> take_turn(Device& device) {
  return device.host() == nullptr ? std::unique_lock(device.turn())
                                  : std::unique_lock<std::mutex>();
}

ModelDescription description_of(const Schema& schema, const Network& network) {
  const InputShape& input = network.input();
  const auto is_same = [](const IdField& a, const IdField& b) {
    return a.table == b.table && a.pooling == b.pooling;
  };
  require(input.ids.table_rows == schema.shape().ids.table_rows &&
              std::ranges::equal(input.ids.fields, schema.shape().ids.fields, is_same) &&
              input.numbers == schema.shape().numbers,
          "model: the network was not built on this schema's shape()");
  require(is_plain(schema.targets()) || network.objective() != nullptr,
          "model: these targets need set_targets() on the network, before it is trained");
  ModelDescription description{.schema = schema, .members = {{}}};
  description.options.model = kCustomModel;
  for (const Target& target : schema.targets()) {
    std::string& names = description.options.columns.target;
    names += (names.empty() ? "" : ",") + target.name;
  }
  description.options.columns.weight = schema.state().weight;
  description.architecture = {.name = std::string(kCustomModel),
                              .outputs = network.output().width,
                              .embedding_sizes = {},
                              .hidden = {},
                              .layers = layers_json(network)};
  // The widest type holds them all.
  if (const auto& sets = network.table_sets(); !sets.empty()) {
    description.architecture.table_precision =
        std::ranges::min(sets, {}, &Network::TableSetInfo::type).type;
  }
  return description;
}

}  // namespace

struct Model::State {
  std::shared_ptr<Device> device;
  ModelDescription description;
  Network network;
  std::vector<Weights> members;
  std::shared_ptr<const MappedFile> mapping;  ///< Null unless the tables are on a file's pages.

  /// For after the weights have been read.
  void check_mapping() const {
    if (mapping) mapping->check();
  }

  /// Sets of a predictor for each member that no thread is using.
  std::vector<std::vector<Predictor>> idle;
  std::mutex idle_mutex;

  /// Each member's matrices by name, made when the first is asked for.
  std::vector<std::map<std::string, NamedMatrix, std::less<>>> named;
  std::once_flag named_once;

  const NamedMatrix& matrix(std::string_view name, u64 member) {
    std::call_once(named_once, [&] {
      named.assign(members.size(), {});
      for (std::size_t index = 0; index < members.size(); ++index) {
        for (const NamedMatrix& each : members[index].matrices(network))
          named[index].emplace(each.name, each);
      }
    });
    if (const auto found = named[member].find(name); found != named[member].end())
      return found->second;
    std::vector<std::string> names;
    for (const NamedMatrix& each : members[member].matrices(network)) names.push_back(each.name);
    fail(ErrorCode::invalid_argument, "the {} model has no matrix {}; it has {}",
         description.architecture.name, shown(name), listed(names));
  }

  std::vector<Predictor> borrow_predictors() {
    std::vector<Predictor> predictors;
    const std::lock_guard lock(idle_mutex);
    if (idle.empty()) {
      for (const Weights& weights : members)
        predictors.emplace_back(*device, network, weights, description.schema.task());
    } else {
      predictors = std::move(idle.back());
      idle.pop_back();
    }
    return predictors;
  }
};

Model::Model(std::shared_ptr<Device> device, ModelDescription description,
             std::vector<Weights> members) {
  require(device && !members.empty() && members.size() == description.members.size(),
          "model: needs a device, and weights for each of its {} members",
          description.members.size());
  Network network = network_for(description.architecture, description.schema);
  if (const std::vector<Tables>& sets = members[0].tables;
      !sets.empty() && lies_beside(*device, sets[0].shards()[0])) {
    keep_tables_on_host(network, *device);
  }
  state_.reset(
      new State{std::move(device), std::move(description), std::move(network), std::move(members)});
}

Model::Model(std::shared_ptr<Device> device, const Schema& schema, const Network& network,
             const Weights& weights)
    : Model(std::move(device), description_of(schema, network), {Weights()}) {
  require(weights.dense.size() == network.dense_elements() &&
              weights.tables.size() == network.table_sets().size(),
          "model: the weights belong to another network");
  const auto turn = take_turn(this->device());
  state_->members[0] = weights.converted(this->device(), network, state_->network);
}

Model Model::load(const std::string& path, std::shared_ptr<Device> device) {
  const ModelFile file(path, FileKind::model);
  if (!device) device = open_device();
  const auto turn = take_turn(*device);
  std::vector<Weights> members = file.open_members(*device);
  file.reader().check_unchanged();
  Model model(std::move(device), file.description(), std::move(members));
  model.state_->mapping = file.reader().mapping();
  return model;
}

ModelDescription Model::describe(const std::string& path) {
  return ModelFile(path, FileKind::model).description();
}

void Model::save(const std::string& path) const {
  const auto turn = take_turn(device());
  model_writer(FileKind::model, device(), description(), network(), state_->members)
      .save(path, [&] { state_->check_mapping(); });
}

Model Model::quantized(ElementType type) const {
  require(type != ElementType::fp32, "a model is quantized to int8 or fp16, not fp32");
  ModelDescription smaller = description();
  // Without tables there is nothing to change, and earlier releases can still read the file.
  if (!network().table_sets().empty()) smaller.architecture.table_precision = type;
  Network other = network_for(smaller.architecture, smaller.schema);
  other.keep_tables_on(network().table_host());
  std::vector<Weights> converted;
  const auto turn = take_turn(device());
  for (const Weights& weights : members())
    converted.push_back(weights.converted(device(), network(), other));
  state_->check_mapping();
  return {state_->device, std::move(smaller), std::move(converted)};
}

const std::vector<Weights>& Model::members() const {
  state_->check_mapping();
  return state_->members;
}

const ModelDescription& Model::description() const { return state_->description; }

const Network& Model::network() const { return state_->network; }

Device& Model::device() const { return *state_->device; }

u64 Model::prediction_width() const { return target_objective(network()).prediction_width(); }

std::vector<double> Model::scaled_predictions(const Dataset& given) const {
  const Dataset rows = completed_for(schema().state(), given, device().threads());
  std::vector<double> predictions(rows.rows * prediction_width());
  InterruptScope::check();
  const auto turn = take_turn(device());
  std::vector<Predictor> predictors = state_->borrow_predictors();
  for (Predictor& predictor : predictors) {
    predictor.add_predictions(rows, 1 / static_cast<double>(predictors.size()), predictions);
  }
  state_->check_mapping();
  const std::lock_guard lock(state_->idle_mutex);
  state_->idle.push_back(std::move(predictors));
  return predictions;
}

std::vector<double> Model::predict(const Dataset& rows) const {
  std::vector<double> predictions = scaled_predictions(rows);
  target_objective(network()).to_target_units(predictions);
  return predictions;
}

EncodeSummary Model::predict(
    const Source& source, const std::vector<std::string>& keep,
    const std::function<void(const EncodedChunk&, std::span<const double>)>& consume) const {
  const auto predict_chunk = [&](const EncodedChunk& chunk) {
    for_each_batch(*this, chunk.data, [&](const Dataset& rows, u64 first) {
      if (rows.rows == chunk.data.rows) return consume(chunk, predict(rows));
      EncodedChunk batch{rows, {}};
      for (const auto& cells : chunk.kept)
        batch.kept.emplace_back(&cells[first], &cells[first] + rows.rows);
      consume(batch, predict(rows));
    });
  };
  return with_notice(
      device(), encode_chunks(source, schema(), {.keep = keep}, device().threads(), predict_chunk));
}

std::vector<double> Model::predict(const Source& source) const {
  std::vector<double> all;
  predict(source, {}, [&](const EncodedChunk&, std::span<const double> values) {
    all.insert(all.end(), values.begin(), values.end());
  });
  return all;
}

std::vector<float> Model::matrix(std::string_view name, u64 member) const {
  require(member < state_->members.size(), "the model has {} members, so none numbered {}",
          state_->members.size(), member);
  const NamedMatrix& matrix = state_->matrix(name, member);
  std::vector<float> values(matrix.rows * matrix.columns);
  const auto turn = take_turn(device());
  matrix.read(device(), 0, values);
  state_->check_mapping();
  return values;
}

}  // namespace weft
