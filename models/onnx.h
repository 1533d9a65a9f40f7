#pragma once

#include <string>
#include <vector>

#include "weft/models/model.h"

namespace weft {

struct OnnxOptions {
  /// Puts the weights in PATH.data. A model past ONNX's limit of 2 GiB always does.
  bool separate_weights = false;
  std::vector<std::string> thresholds;  ///< As a Decider takes them.
};

struct OnnxSummary {
  std::vector<std::string> inputs;  ///< For each, its name, type and meaning.
  std::vector<std::string> outputs;
  std::string weights_path;  ///< Empty if the weights are in the model.
};

/// Writes a model, from raw cell values to predictions, as an ONNX file. See docs/onnx.md.
WEFT_API OnnxSummary export_onnx(const Model& model, const std::string& path,
                                 const OnnxOptions& options = {});

}  // namespace weft
