#pragma once

#include <map>

#include "weft/data/schema.h"
#include "weft/models/network.h"

namespace weft {

/// Where each weight of a network on a grown schema was in the network on the schema before.
class GrownNetwork {
 public:
  /// For each row or column, the one that it was, or kNew. Empty if none has moved.
  using Origins = std::vector<u32>;
  static constexpr u32 kNew = ~u32{0};

  GrownNetwork(const Schema& before, const Schema& after, const Network& network);

  /// Of the rows of a dense layer's weights, by the matrix's name.
  Origins input_origins(const std::string& matrix) const;
  /// Of the columns of a matrix that has more of them than it had.
  const Origins& column_origins(const std::string& matrix) const;

 private:
  std::map<std::string, Origins> inputs_;
  Origins crossed_;  ///< The outputs of DCN's cross layers, which match their inputs.
  Origins outputs_;
};

}  // namespace weft
