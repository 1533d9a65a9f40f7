#include "weft/tests/backends/ptx/fatbin.h"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>

#include "weft/tests/backends/ptx/fault.h"

namespace weft::ptx {
namespace {

// NVIDIA does not document these two. The members without a meaning here are not needed.

struct FatbinHeader {
  u32 magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  u64 entries_bytes;
};

struct FatbinEntry {
  std::uint16_t kind;
  std::uint16_t version;
  u32 header_bytes;
  u64 stored_bytes;
  u32 compressed_bytes;
  u32 options;
  u32 language_version;
  u32 capability;
  u64 name;
  u64 flags;
  u64 reserved;
  u64 text_bytes;
};

constexpr u32 kFatbinMagic = 0xba55ed50;
constexpr u32 kPtxKind = 1;
constexpr u64 kLz4Flag = 0x2000;   // CUDA 12's default.
constexpr u64 kZstdFlag = 0x8000;  // CUDA 13's.

std::string text_of(const FatbinEntry& entry) {
  const char* stored = reinterpret_cast<const char*>(&entry) + entry.header_bytes;
  if ((entry.flags & (kLz4Flag | kZstdFlag)) == 0) return stored;
  std::string text(entry.text_bytes, '\0');
  const u64 bytes =
      (entry.flags & kZstdFlag) != 0
          ? ZSTD_decompress(text.data(), text.size(), stored, entry.compressed_bytes)
          : LZ4_decompress_safe(stored, text.data(), entry.compressed_bytes, text.size());
  if (bytes != text.size()) throw Fault("the fatbin's PTX does not decompress");
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace

std::string ptx_in_fatbin(const void* fatbin, u32 capability) {
  const auto& header = *static_cast<const FatbinHeader*>(fatbin);
  if (header.magic != kFatbinMagic) throw Fault("the image is not a fatbin");
  const char* entries = static_cast<const char*>(fatbin) + header.header_bytes;
  const FatbinEntry* newest = nullptr;
  for (u64 offset = 0; offset < header.entries_bytes;) {
    const auto* entry = reinterpret_cast<const FatbinEntry*>(entries + offset);
    if (entry->kind == kPtxKind && entry->capability <= capability &&
        (newest == nullptr || entry->capability > newest->capability)) {
      newest = entry;
    }
    offset += entry->header_bytes + entry->stored_bytes;
  }
  if (newest == nullptr) throw Fault(fmt::format("the fatbin has no PTX for sm_{}", capability));
  return text_of(*newest);
}

}  // namespace weft::ptx
