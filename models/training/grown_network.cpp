#include "weft/models/training/grown_network.h"

#include "weft/data/schema_state.h"

namespace weft {
namespace {

using NewColumns = std::vector<bool>;

GrownNetwork::Origins origins_of(const NewColumns& are_new) {
  GrownNetwork::Origins origins;
  u32 next = 0;
  for (const bool is_new : are_new) origins.push_back(is_new ? GrownNetwork::kNew : next++);
  return origins;
}

NewColumns new_outputs(const Schema& before, const Schema& after) {
  NewColumns are_new;
  for (std::size_t index = 0; index < after.targets().size(); ++index) {
    const Target& old = before.targets()[index];
    const Target& now = after.targets()[index];
    const u64 end = are_new.size() + now.outputs();
    // A binary target's one output is the positive class's, against zero for the other.
    if (old.task != now.task) are_new.push_back(true);
    are_new.insert(are_new.end(), old.outputs(), false);
    are_new.resize(end, true);
  }
  return are_new;
}

}  // namespace

GrownNetwork::GrownNetwork(const Schema& before, const Schema& after, const Network& network)
    : outputs_(origins_of(new_outputs(before, after))) {
  std::vector<NewColumns> values(network.values().size());
  NewColumns& numbers = values[network.numbers().index];
  numbers.resize(before.state().numbers.size(), false);
  numbers.resize(after.state().numbers.size(), true);
  numbers.resize(network.numbers().width, false);
  for (const Layer& layer : network.layers()) {
    NewColumns& own = values[layer.output.index];
    for (const Value input : layer.inputs) {
      const NewColumns& given = values[input.index];
      if (layer.kind == "dense") {
        // Its weights come before its bias.
        inputs_[network.parameters()[layer.parameters.end()[-2].index].name] = origins_of(given);
      } else if (layer.kind == "piecewise_linear") {
        for (const bool is_new : given)
          own.insert(own.end(), layer.output.width / input.width, is_new);
      } else if (layer.kind == "concatenate" || layer.kind == "multiply_add") {
        own.insert(own.end(), given.begin(), given.end());
      }
    }
    own.resize(layer.output.width, false);
    if (layer.kind == "multiply_add") crossed_ = origins_of(own);
  }
}

GrownNetwork::Origins GrownNetwork::input_origins(const std::string& matrix) const {
  const auto found = inputs_.find(matrix);
  return found == inputs_.end() ? Origins() : found->second;
}

const GrownNetwork::Origins& GrownNetwork::column_origins(const std::string& matrix) const {
  return matrix.starts_with("cross") ? crossed_ : outputs_;
}

}  // namespace weft
