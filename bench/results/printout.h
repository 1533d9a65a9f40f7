#pragma once

#include <string>
#include <vector>

#include "weft/support/text_table.h"

namespace weft::bench {

/// Paragraphs, lists and tables, for a terminal or as GitHub's Markdown. What it is given stays
/// text, and what is empty is left out.
class Printout {
 public:
  explicit Printout(bool as_markdown) : as_markdown_(as_markdown) {}

  void lines(const std::vector<std::string>& lines);
  void list(const std::string& heading, const std::vector<std::string>& items);
  void table(const TextTable& table);
  /// Whole lines of Weft's own, whose spacing matters.
  void verbatim(const std::string& text);

  const std::string& text() const { return text_; }

 private:
  std::string safe(const std::string& text) const;
  void add_block(const std::string& block);

  bool as_markdown_;
  std::string text_;
};

}  // namespace weft::bench
