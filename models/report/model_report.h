#pragma once

#include "weft/models/model.h"

namespace weft {

/// One page that loads nothing. Its charts are drawn from `sample`, some of the evaluated rows.
std::string model_report_html(const Model& model, const Evaluation& evaluation,
                              const std::string& by, const Dataset& sample);

}  // namespace weft
