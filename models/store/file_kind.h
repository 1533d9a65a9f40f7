#pragma once

#include "weft/models/store/safetensors.h"

// What tells Weft's safetensors files apart, from each other and from those of other programs.
namespace weft {

enum class FileKind { model, checkpoint, weights };

/// Raise it with any change that an earlier release would misread, and keep reading the old ones.
constexpr u64 kModelFormatVersion = 3;

/// A writer that holds the format's name, and its version: for bare weights, the oldest
/// that can hold them.
SafetensorsWriter writer_of(FileKind kind, const Network& network);

/// Opens a file that has passed every check: its kind, version, length and checksum.
SafetensorsReader reader_of(FileKind kind, const std::string& path);

}  // namespace weft
