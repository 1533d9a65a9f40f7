#pragma once

#include "weft/models/model.h"

namespace weft {

/// One page that loads nothing. Its charts are drawn from `sample`, some of the evaluated rows.
std::string model_report_html(const Model& model, const Evaluation& evaluation,
                              const std::string& by, const Dataset& sample);

/// The same for a ranking model's lists of `top` items.
std::string ranking_report_html(const Evaluation& evaluation, u64 top, const std::string& by,
                                const MemberSummary& training, bool is_trending);

}  // namespace weft
