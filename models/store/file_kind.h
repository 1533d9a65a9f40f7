#pragma once

#include <optional>

#include "weft/models/options.h"
#include "weft/models/store/safetensors.h"

// What tells Weft's safetensors files apart, from each other and from those of other programs.
namespace weft {

enum class FileKind { model, checkpoint, weights };

/// Raise it with any change that an earlier release would misread, and keep reading the old ones.
constexpr u64 kModelFormatVersion = 4;

/// A writer that holds the format's name and version.
SafetensorsWriter writer_of(FileKind kind, u64 version);
/// That of a model or a checkpoint of any task, with its options.
SafetensorsWriter writer_of(FileKind kind, const TrainOptions& options);
TrainOptions options_in(const SafetensorsReader& reader);
/// Whether it is a Recommender's, whose files hold other tensors.
bool holds_ranking(const SafetensorsReader& reader);

/// Opens a file that has passed every check: its kind, version, length and checksum, and that it is
/// a Recommender's if it `ranks` and only then. Without `ranks` it may be either.
SafetensorsReader reader_of(FileKind kind, const std::string& path,
                            std::optional<bool> ranks = false);

}  // namespace weft
