#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "weft/models/options.h"
#include "weft/models/ranking/histories.h"

namespace weft {

/// Whether the model reads a history in order, and does not pool it.
bool is_sequence_model(const TrainOptions& options);

/// From the vectors of packed histories' items, of any length, to the state after each of them.
Value add_sequence_blocks(Network& network, const std::string& prefix, Value items, Value positions,
                          const TrainOptions& complete);

/// Those layers alone, in host memory. A row's numbers are an item's vector and its position.
struct SequenceEncoder {
  /// With no weights yet.
  explicit SequenceEncoder(const TrainOptions& complete);

  Network network;
  Parameter start;  ///< The unit vector that every history begins with. It is the last parameter.
  u64 window = 0;
  Weights weights;

  /// Adds `sign` times the state after each history, from user `first` on, to a row of `vectors`.
  void add_states(Device& host, const NamedMatrix& items, const Histories& histories, u64 first,
                  float sign, std::span<float> vectors) const;
  /// The state after one vector of zeros.
  std::vector<float> blank_state(Device& host) const;
};

/// From the dense weights of a network whose first parameters are the sequence blocks'.
std::shared_ptr<const SequenceEncoder> trained_encoder(Device& host, const TrainOptions& complete,
                                                       Device& holder, const Tensor& dense,
                                                       std::span<const float> start);

}  // namespace weft
