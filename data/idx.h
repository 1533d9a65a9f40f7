#pragma once

#include <string>

#include "weft/data/dataset.h"
#include "weft/ops/image/image_shape.h"

// Labelled images in MNIST's IDX format, plain or compressed.
namespace weft {

/// Each row's numbers are an image's pixels, in [0, 1], and its target is the label.
struct LabelledImages {
  ImageShape shape;
  u32 classes = 0;  ///< The largest training label, plus one.
  Dataset train;
  Dataset test;  ///< Has no rows if there are no test files.
};

/// Reads train-images-idx3-ubyte and train-labels-idx1-ubyte from a folder, and the t10k or test
/// pair if it is there. The names may have a prefix, dots for dashes, and .gz or .zst.
WEFT_API LabelledImages read_idx_folder(const std::string& folder);

}  // namespace weft
