#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/support/text_table.h"

// Pieces of a page. A parameter named `html` is taken as it is; any other text is escaped.
namespace weft::html {

std::string escaped(std::string_view text);

/// <tag class="kind">html</tag>.
std::string element(std::string_view tag, std::string_view kind, std::string_view html);
/// A paragraph in small print.
std::string note(std::string_view text);
/// Nothing if there are no lines.
std::string list(const std::vector<std::string>& lines);
/// It scrolls sideways where it does not fit.
std::string table(const TextTable& table);
/// A box with a heading. cards() lays boxes out in as many columns as fit.
std::string card(std::string_view title, std::string_view html);
std::string cards(std::string_view html);

/// The class that gives an element and its content the colour of series number `index`.
std::string colour(std::size_t index);
/// A name behind a dot of that colour.
std::string keyed(std::size_t index, std::string_view name);

/// A bar in that colour, over a share of the "track" that holds it.
std::string bar(std::size_t index, double share, std::string_view hint);
/// Hidden until its summary is clicked.
std::string folded(std::string_view summary, std::string_view content);

/// A whole document, which loads nothing and runs no script.
std::string page(std::string_view title, std::string_view html);

}  // namespace weft::html
