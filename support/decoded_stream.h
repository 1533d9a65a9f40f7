#pragma once

#include <iconv.h>

#include "weft/support/byte_stream.h"

namespace weft {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_utf8(std::string_view text);

/// Text in any encoding that iconv knows, as UTF-8. Bytes that are not valid in the encoding come
/// out as bytes that is_utf8() refuses, since only the reader knows whether they matter.
class DecodedStream : public ByteStream {
 public:
  /// Unless an encoding is `given`, ICU says which of Unicode's the text has. Text in none of them
  /// is in the `remembered` code page, or else in Windows-1252.
  DecodedStream(std::unique_ptr<ByteStream> source, const std::string& given,
                std::string remembered);
  ~DecodedStream() override;

  /// Empty while all that has been read is ASCII.
  const std::string& encoding() const { return encoding_; }
  bool can_pause() const override { return source_->can_pause(); }

 private:
  bool is_idle() override { return converted_.empty() && source_->paused(); }
  u64 read_some(char* bytes, u64 capacity) override;
  void start(std::string encoding);
  void hold(u64 bytes);
  void convert_held();

  std::unique_ptr<ByteStream> source_;
  std::string remembered_;
  std::string encoding_;
  iconv_t converter_ = nullptr;  ///< UTF-8 needs none.
  std::string held_;             ///< Read, but not yet converted.
  std::string converted_;
};

}  // namespace weft
