#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weft/data/load.h"
#include "weft/models/architectures.h"
#include "weft/models/evaluation.h"
#include "weft/models/options.h"
#include "weft/runtime/error.h"

namespace weft {

/// How one network of a model came about.
struct MemberSummary {
  u64 steps = 0;
  u64 epochs = 0;
  u64 best_epoch = 0;  ///< The one whose weights were kept; 0 without validation.
  Metrics validation;
  std::vector<EpochLosses> history;  ///< Empty if the file has none.
};

/// All of a model but its weights.
struct ModelDescription {
  Schema schema;
  TrainOptions options;  ///< Complete: they reproduce the model.
  Architecture architecture;
  u64 train_rows = 0;
  std::vector<MemberSummary> members;
  Dataset background;  ///< Made-up rows like the training rows, for an Explainer. It may have none.
};

/// A trained network, or an ensemble of them, with the schema that feeds it. It cannot change,
/// copies share it, and many threads may use it at once.
class WEFT_API Model {
 public:
  Model(std::shared_ptr<Device> device, ModelDescription description, std::vector<Weights> members);

  /// A network of your own, built from Weft's layers on `schema.shape()`, with a copy of its
  /// weights. A layer of any other kind is an error that names it.
  Model(std::shared_ptr<Device> device, const Schema& schema, const Network& network,
        const Weights& weights);

  /// Without a device it opens the one WEFT_BACKEND names. On the CPU a large file is mapped, so
  /// while the model lives, replace the file only by renaming another over it, as save() does.
  static Model load(const std::string& path, std::shared_ptr<Device> device = nullptr);
  /// Checks the whole file, but needs no device.
  static ModelDescription describe(const std::string& path);
  void save(const std::string& path) const;
  /// A model for serving, on the same device, with tables of fp16 or of int8 and a scale for each
  /// row. A value that the type cannot hold is an error that names its table.
  Model quantized(ElementType type) const;

  const ModelDescription& description() const;
  const Schema& schema() const { return description().schema; }
  const Network& network() const;
  Device& device() const;

  /// The predictions for each row: each target's in turn, as prediction_names() lists them.
  u64 prediction_width() const;
  std::vector<double> predict(const Dataset& rows) const;
  std::vector<double> predict(const Source& source) const;
  /// Reads, encodes and predicts in constant memory, handing over the rows in order.
  EncodeSummary predict(
      const Source& source, const std::vector<std::string>& keep,
      const std::function<void(const EncodedChunk&, std::span<const double>)>& consume) const;
  Evaluation evaluate(const Source& source, const EvaluationOptions& options = {}) const;

  /// Copies a matrix of one member, by its name in the model file, such as "hidden0.bias".
  std::vector<float> matrix(std::string_view name, u64 member = 0) const;
  /// Each member's weights, which must not be written. Off the CPU, hold Device::turn to read them.
  const std::vector<Weights>& members() const;

 private:
  struct State;

  std::vector<double> scaled_predictions(const Dataset& rows) const;

  std::shared_ptr<State> state_;
};

/// Makes a network of your own learn the schema's targets, with their losses and class weights. Its
/// last layer must have outputs_for(schema) outputs. One target with the standard loss needs no
/// call.
WEFT_API void set_targets(Network& network, const Schema& schema);
WEFT_API u64 outputs_for(const Schema& schema);

/// A description as JSON, for people and scripts.
WEFT_API std::string to_json(const ModelDescription& description);

}  // namespace weft
