#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "weft/models/batch.h"
#include "weft/models/weights.h"

namespace weft {

class HalfCopies;
class OpQueue;

/// How a dense layer on embeddings is computed. The mathematics is the same.
enum class FirstLayer { by_cost, each_sample, each_distinct_id };

struct WorkspaceOptions {
  bool training = false;  ///< Reserves gradients, and turns dropout on.
  u64 seed = 0;           ///< Of dropout.
  FirstLayer first_layer = FirstLayer::by_cost;
  /// Off the host: holds ops back to launch several at once. Its user must then flush ops().
  bool fused = false;
  /// If set, commits a batch by which forms are chosen and launches sized, once for all batches.
  std::function<void(Batch&)> commit_typical;
  /// False promises that nothing but the update reads a gradient, so a CPU need not store them all.
  bool needs_row_gradients = true;
};

/// The memory to run one batch through a network, all reserved at construction. The device and the
/// network must outlive it.
class WEFT_API Workspace {
 public:
  /// Where a layer puts the gradient of one of its inputs.
  struct Gradient {
    Tensor tensor;            ///< Absent if the input needs none.
    bool accumulate = false;  ///< Whether another layer has already written its share.
    Tensor mask;              ///< If present, zero the share wherever this is not positive.
  };

  Workspace(Device& device, const Network& network, Weights weights, BatchCapacity capacity,
            WorkspaceOptions options = {});

  /// The device memory that a workspace takes, near enough to refuse what cannot fit.
  static u64 estimate_bytes(const Network& network, const BatchCapacity& capacity, bool training);

  Batch& batch() { return batch_; }

  /// Runs the committed batch and returns the network's output.
  Tensor forward();
  /// Starts from gradient(network.output()), and leaves the gradients of all weights.
  /// `finished` hears of each layer as its gradients become final.
  void backward(FunctionRef<void(const Layer&)> finished = [](const Layer&) {});

  OpQueue& ops() const { return *ops_; }
  Tensor dense_gradient() const { return dense_gradient_; }
  /// What Embedding::update must sum after backward(); absent if the row gradients are ready.
  Tensor& unsummed_gradient(TableSet set) { return unsummed_[set.index]; }

  // For layers.
  Device& device() const { return *device_; }
  const Network& network() const { return *network_; }
  const WorkspaceOptions& options() const { return options_; }
  Tensor value(Value value) const;
  Tensor gradient(Value value) const;
  /// Call it once for each share that is written.
  Gradient claim_gradient(Value input);
  Tensor parameter(Parameter parameter) const { return weights_.parameter(*network_, parameter); }
  Tensor parameter_gradient(Parameter parameter) const;
  Embedding& embedding(TableSet set) { return embeddings_[set.index]; }
  /// Whether this batch multiplies each distinct id once.
  bool projects(TableSet set) const;
  /// Whether the products with these weights take their factors in 16 bits.
  bool multiplies_halves(Parameter weights) const;
  /// A value, gradient or parameter as a factor of such a product. It must then stay as it is until
  /// the next forward().
  Tensor in_halves(const Tensor& tensor);
  /// Shared by all layers, and valid within one of them.
  const Tensor& scratch() const { return scratch_; }

 private:
  void add_embedding(TableSet set);
  bool can_be_halves(Value value) const;
  void reserve_values();
  void place_parts(u32 whole);

  Device* device_;
  const Network* network_;
  Weights weights_;
  WorkspaceOptions options_;
  Batch batch_;
  std::shared_ptr<OpQueue> ops_;
  std::shared_ptr<HalfCopies> halves_;  ///< Null if the device multiplies none.
  std::vector<Embedding> embeddings_;
  /// For each table set, whether it is projected, where one choice serves all batches.
  std::vector<std::optional<bool>> projected_;
  std::vector<Tensor> unsummed_;
  std::vector<Tensor> values_;
  std::vector<Tensor> gradients_;
  std::vector<bool> written_;
  Tensor dense_gradient_;
  Tensor scratch_;
};

}  // namespace weft
