#pragma once

#include <string>
#include "weft/bench/workloads/workloads.h"
#include "weft/models/model.h"
#include "weft/support/text.h"

// A workload that stands for a user's model, so that nobody has to share data.
namespace weft::bench {

/// One network of the model with its training settings, on as many rows as it had, up to 1 GiB. It
/// holds sizes alone: no id, name or weight.
Workload workload_like(const ModelDescription& model);
/// The same for a file, which may also hold a ranking model.
/// `notes` hears what had to be assumed.
Workload workload_like(const std::string& path, Notes& notes);

/// For generate().
Dataset generate_like(const DataRecipe& recipe, const Likeness& like, Threads& threads);

}  // namespace weft::bench
