#pragma once

#include <string_view>
#include "weft/bench/workloads/workloads.h"
#include "weft/models/model.h"
#include "weft/models/recommender.h"

// A workload that stands for a user's model, so that nobody has to share data.
namespace weft::bench {

constexpr std::string_view kLikeWorkload = "like";

/// One network of the model with its training settings, on as many rows as it had, up to 1 GiB. It
/// holds sizes alone: no id, name or weight.
Workload workload_like(const ModelDescription& model);
/// The same for a ranking model's towers, without their side columns.
Workload workload_like(const RankingModel& model);
/// Whether the model says how its ids were spread. If not, workload_like() assumes IdUsage's
/// defaults.
bool records_id_usage(const ModelDescription& model);

/// For generate().
Dataset generate_like(const DataRecipe& recipe, const Likeness& like, Threads& threads);

}  // namespace weft::bench
