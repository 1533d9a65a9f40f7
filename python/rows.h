#pragma once

#include <nanobind/nanobind.h>

#include "weft/data/load.h"
#include "weft/models/options.h"

namespace weft::python {

/// Files, or else the columns of a frame.
struct Rows {
  std::vector<std::string> paths;
  std::shared_ptr<std::vector<FrameColumn>> frame;

  void add(FrameColumn column);
  Source source(const TrainOptions& options) const { return {paths, frame, options.read}; }
};

std::string path_of(const nanobind::handle& path);

void bind_rows(nanobind::module_& module);
void bind_arrow(nanobind::module_& module);

}  // namespace weft::python
