#pragma once

#include <string>
#include <vector>

#include "weft/bench/results/cost.h"

namespace weft::bench {

/// One self-contained page. An empty `baseline` is the first run.
std::string report_html(const std::vector<ResultSet>& runs, const std::string& baseline = "",
                        const Prices& prices = {});

}  // namespace weft::bench
