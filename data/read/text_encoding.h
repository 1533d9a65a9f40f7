#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "weft/support/byte_stream.h"

namespace weft {

/// `detect` takes each line as UTF-8 if it is valid, and otherwise as Latin-1.
enum class Encoding { detect, utf8, utf16, latin1 };

Encoding encoding_named(const std::string& name);

/// Drops a byte-order mark and turns UTF-16 into UTF-8, setting `encoding` if it finds either.
/// Refuses content that is not text.
std::unique_ptr<ByteStream> text_bytes(std::unique_ptr<ByteStream> stream, Encoding& encoding);

/// The length of the longest prefix that is valid UTF-8.
size_t valid_utf8_prefix(std::string_view text);

/// Reads Latin-1 as Windows-1252, the superset that files so labelled really use.
std::string latin1_to_utf8(std::string_view text);

/// Converts the lines that are not valid UTF-8 from Latin-1.
std::string repair_utf8(std::string_view text);

}  // namespace weft
