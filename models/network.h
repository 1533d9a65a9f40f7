#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/data/dataset.h"
#include "weft/ops/embedding/embedding.h"
#include "weft/ops/image/image_shape.h"

namespace weft {

class Objective;
class RowSharing;
class Workspace;

/// A matrix with a row for each sample. A default Value is absent and converts to false.
struct Value {
  u32 index = 0;
  u64 width = 0;

  explicit operator bool() const { return width > 0; }
};

/// A trained dense matrix.
struct Parameter {
  u32 index = 0;
};

/// One trained table for each table of the input. A network may have several sets.
struct TableSet {
  u32 index = 0;
};

/// One step of a network. Its functions run ops on a Workspace's tensors; since steps are recorded
/// and replayed, they must do so alike for every batch of one size.
struct Layer {
  std::string kind;  ///< Names the mathematics, for exporters.
  std::vector<Value> inputs;
  std::vector<Parameter> parameters;
  std::optional<TableSet> tables;
  Value output;
  /// Of a convolution or a pool: its input, and what slides over it.
  ImageShape image;
  Window window;
  u64 first_column = 0;  ///< Of the input, for a layer that takes some of its columns.
  /// Whether the output has been through ReLU. `backward` then sees the gradient before ReLU.
  bool rectified = false;
  /// Whether `backward` applies Workspace::Gradient::mask to its inputs' gradients.
  bool applies_masks = false;
  /// The elements of Workspace::scratch that it needs for so many samples.
  std::function<u64(u64 samples)> scratch;
  std::function<void(Workspace&)> forward;
  /// Must write the gradient of each of its parameters, and of each input that needs one.
  std::function<void(Workspace&)> backward;

  // For Weft's own layers.
  bool queues_ops = false;     ///< Whether it reaches the device through Workspace::ops alone.
  bool takes_strides = false;  ///< Whether the rows of its values may be padded.
  bool drops = false;          ///< Whether dropout changes its output, and its gradient, in place.
  Value looked_up;             ///< Of a dense layer on tables: their rows side by side.
};

/// The description of a network: shapes and layers, with no weights and no device.
class WEFT_API Network {
 public:
  struct ValueInfo {
    u64 width = 0;
    bool needs_gradient = true;
    bool masked_by_users = false;
  };

  struct ParameterInfo {
    std::string name;
    u64 rows = 0;
    u64 columns = 0;
    float limit = 0;             ///< It starts uniform in ±limit.
    u64 offset = 0;              ///< In the one buffer that holds all dense weights.
    std::vector<float> centres;  ///< If not empty, what each column starts around in place of 0.
  };

  struct TableSetInfo {
    std::string name;
    std::vector<TableShape> shapes;
    float limit = 0;
    std::optional<EmbeddingOptions> use;  ///< Set by the one layer that reads it.
    ElementType type = ElementType::fp32;
  };

  /// `table_names` name the tables in files; without them they are numbered.
  explicit Network(InputShape input, std::vector<std::string> table_names = {});

  /// Networks that train side by side under one objective, each on rows of its own. The result has
  /// their weights, whose names must differ, and no input or layers itself.
  static Network of_towers(std::vector<Network> towers);
  /// Those, or else this network alone.
  std::span<const Network> towers() const {
    return towers_.empty() ? std::span(this, 1) : std::span(towers_);
  }
  bool has_towers() const { return !towers_.empty(); }
  /// What a tower's random numbers are drawn from.
  u64 tower_seed(u64 seed, u32 tower) const;

  /// The input's numbers; absent if it has none.
  Value numbers() const { return {0, input_.numbers}; }

  Value add_value(u64 width, bool needs_gradient = true);
  Parameter add_parameter(std::string name, u64 rows, u64 columns, float limit,
                          std::vector<float> centres = {});
  /// `widths` holds one width for all tables, or one for each.
  TableSet add_tables(std::string name, const std::vector<u32>& widths, float limit,
                      ElementType type = ElementType::fp32);
  void freeze(TableSet set, u32 table);
  /// Sets the type of all the sets so far. One whose rows are so narrow that int8 and their scales
  /// would take no less than fp16, as a wide term's are, gets fp16.
  void store_tables_as(ElementType type);
  /// Claims a set for one layer, and returns the width of its lookup.
  u64 use_tables(TableSet set, EmbeddingOptions options);
  /// Layers run in the order they are added. Returns the layer's output.
  Value add_layer(Layer layer);

  /// The same layers and input, on tables that hold only so many rows at a time.
  Network renumbered(const std::vector<u64>& rows) const;
  /// Has its tables, and their optimiser's state, made on `host` and not on the device that
  /// computes, which then caches their rows.
  void keep_tables_on(const std::shared_ptr<Device>& host);
  const std::shared_ptr<Device>& table_host() const { return table_host_; }
  /// Makes its tables a share of larger ones.
  void share_rows(std::shared_ptr<const RowSharing> sharing) { sharing_ = std::move(sharing); }
  const RowSharing* sharing() const { return sharing_.get(); }

  /// What its outputs mean. A model's network has one, and a network built from layers has none.
  const std::shared_ptr<const Objective>& objective() const { return objective_; }
  void set_objective(std::shared_ptr<const Objective> objective) {
    objective_ = std::move(objective);
  }

  const InputShape& input() const { return input_; }
  const std::vector<std::string>& table_names() const { return table_names_; }
  const std::vector<ValueInfo>& values() const { return values_; }
  const std::vector<ParameterInfo>& parameters() const { return parameters_; }
  const std::vector<TableSetInfo>& table_sets() const { return table_sets_; }
  const std::vector<Layer>& layers() const { return layers_; }
  /// The last layer's output.
  Value output() const;

  /// The size of the dense buffer, padding included.
  u64 dense_elements() const { return dense_elements_; }
  u64 table_elements() const;
  u64 weight_count() const;
  u64 weight_bytes() const;

 private:
  void check_unused(const std::string& name) const;

  InputShape input_;
  std::vector<std::string> table_names_;
  std::vector<ValueInfo> values_;
  std::vector<ParameterInfo> parameters_;
  std::vector<TableSetInfo> table_sets_;
  std::vector<Layer> layers_;
  std::vector<Network> towers_;
  u64 dense_elements_ = 0;
  std::shared_ptr<Device> table_host_;
  std::shared_ptr<const RowSharing> sharing_;
  std::shared_ptr<const Objective> objective_;
};

}  // namespace weft
