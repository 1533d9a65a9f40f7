#pragma once

#include "weft/data/load.h"
#include "weft/models/options.h"

namespace weft {

template <class T, class Value>
void set_if_empty(std::optional<T>& option, Value value) {
  if (!option) option = static_cast<T>(std::move(value));
}

/// Whether the rows are encoded as an earlier release did it, for a checkpoint, a journal or a
/// model of its own. The searches and the defaults then choose as it did.
bool follows_earlier_release(const Schema& schema);

Preset preset_for(const TrainOptions& options, const TrainingData& data);
u64 most_statistics(Preset preset);

/// A run on a file with fewer rows than this, held-out ones included, refits. It is known before
/// the rows are read, since the schema then learns from all of them.
u64 refits_below(const TrainOptions& options);

/// The defaults of releases that had no presets, in the options that those lacked.
TrainOptions with_defaults_before_presets(TrainOptions options);

/// The defaults of journals of version 2, where naming one option changed others.
TrainOptions with_defaults_of_version_2(TrainOptions options);

/// Fills every option that was left empty, by rules on the data's statistics. Options that are
/// already complete stay as they are.
TrainOptions with_defaults(TrainOptions options, const TrainingData& data);

}  // namespace weft
