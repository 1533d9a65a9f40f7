#pragma once

#include "weft/data/load.h"
#include "weft/models/options.h"

// The inputs that a network gets beside the columns themselves.
namespace weft {

/// The data with the crosses that --auto-cross finds. They are written to `options`, as are the
/// statistics and the date parts that were left open.
TrainingData with_found_inputs(const TrainingData& data, TrainOptions& options, Threads& threads);

/// The data with the statistics and the masks of dates that the options name. Both depend on which
/// rows train, so this comes after any split.
TrainingData with_learnt_inputs(const TrainingData& data, const TrainOptions& options,
                                Threads& threads);

/// The same for another split of the rows that `learnt` came from. Each input keeps the meaning
/// and the scale that it has there, so networks of either split can share a model.
TrainingData with_inputs_like(const Schema& learnt, TrainingData data, Threads& threads);

}  // namespace weft
