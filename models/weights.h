#pragma once

#include <string>
#include <vector>

#include "weft/models/network.h"

namespace weft {

/// A matrix as files know it. A table may lie in several buffers.
struct WEFT_API NamedMatrix {
  std::string name;
  u64 rows = 0;
  u64 columns = 0;
  std::vector<Tensor> parts;  ///< Contiguous runs of rows, in order.

  /// Visits the elements in order, a few megabytes at a time, so that no copy of the whole is made.
  /// `host` has room for the piece.
  void for_pieces(FunctionRef<void(const Tensor& piece, u64 first, float* host)> visit) const;
};

/// A network's weights on a device. Copies share the memory.
struct WEFT_API Weights {
  Weights() = default;
  /// Zero-filled.
  Weights(Device& device, const Network& network);

  Tensor dense;  ///< Every parameter, so that one launch updates them all.
  std::vector<Tables> tables;

  /// Draws the starting weights, which are the same on every backend.
  void initialize(Device& device, const Network& network, u64 seed) const;

  /// A safetensors file, for a network of your own, which only your code can describe again.
  void save(Device& device, const Network& network, const std::string& path) const;
  static Weights load(Device& device, const Network& network, const std::string& path);

  Tensor parameter(const Network& network, Parameter parameter) const;
  /// The parameters, then the tables, each named with `prefix` in front. What is absent is left
  /// out.
  std::vector<NamedMatrix> matrices(const Network& network, const std::string& prefix = "") const;
  /// Every buffer, in an order that all Weights of one network on one device share.
  std::vector<Tensor> buffers() const;
};

}  // namespace weft
