// The one parameter of a kernel's shared form, as the host and shared_launch.h lay it out: a count
// of groups for each launch that a block can hold, and then each launch's arguments.
#pragma once

namespace weft::dialect {

/// Before a kernel's name, it names the shared form.
inline constexpr const char* kSharedPrefix = "weft_shared_";
inline constexpr unsigned kMostSharedLaunches = 32;
inline constexpr unsigned kGroupCountBytes = 4 * kMostSharedLaunches;
/// Both vendors allow 4 KiB, of which HIP takes up to 256 bytes for itself.
inline constexpr unsigned kMostBlockBytes = 4096 - 256;

/// The launches that a block holds, if each has so many bytes of arguments.
constexpr unsigned launches_in_block(unsigned bytes) {
  const unsigned fitting = (kMostBlockBytes - kGroupCountBytes) / bytes;
  return fitting < kMostSharedLaunches ? fitting : kMostSharedLaunches;
}

}  // namespace weft::dialect
