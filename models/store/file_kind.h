#pragma once

#include <optional>

#include "weft/models/store/safetensors.h"

// What tells Weft's safetensors files apart, from each other and from those of other programs.
namespace weft {

enum class FileKind { model, checkpoint, weights };

/// Raise it with any change that an earlier release would misread, and keep reading the old ones.
constexpr u64 kModelFormatVersion = 4;

/// A writer that holds the format's name, and its version: for bare weights, the oldest
/// that can hold them.
SafetensorsWriter writer_of(FileKind kind, const Network& network);

/// The same for a Recommender, whose files hold other tensors.
SafetensorsWriter ranking_writer_of(FileKind kind);
bool holds_ranking(const SafetensorsReader& reader);

/// Opens a file that has passed every check: its kind, version, length and checksum, and that it is
/// a Recommender's if it `ranks` and only then. Without `ranks` it may be either.
SafetensorsReader reader_of(FileKind kind, const std::string& path,
                            std::optional<bool> ranks = false);

}  // namespace weft
