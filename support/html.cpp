#include "weft/support/html.h"

#include <fmt/core.h>

#include <algorithm>
#include "weft/support/text.h"

namespace weft::html {
namespace {

constexpr std::size_t kColours = 8;

// The series' colours are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::string_view kStyle = R"css(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --soft: #5c6678;
  --line: #e0e4ea; }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef;
  --soft: #9aa4b5; --line: #323947; } }
.c0 { --c: #0072b2 } .c1 { --c: #e69f00 } .c2 { --c: #009e73 } .c3 { --c: #cc79a7 }
.c4 { --c: #d55e00 } .c5 { --c: #56b4e9 } .c6 { --c: #8c8c8c } .c7 { --c: #c7bb23 }
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 1240px; padding: 24px 16px 48px; background: var(--page);
  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere;
  font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 26px } h2 { margin: 32px 0 4px; font-size: 19px }
h3 { margin: 0 0 8px; font-size: 15px }
nav { display: flex; flex-wrap: wrap; gap: 2px 16px; font-size: 14px } a { color: inherit }
.lead { margin: 10px 0; max-width: 60em; font-size: 18px }
.note { margin: 4px 0 12px; color: var(--soft); font-size: 13px }
ul { margin: 8px 0; padding-left: 18px } .card ul { margin-bottom: 0; font-size: 13px }
.cards { display: grid; gap: 12px; margin-bottom: 12px;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 380px), 1fr)) }
.columns { columns: 380px; column-gap: 12px; margin-top: 8px }
.columns .card { margin-bottom: 12px; break-inside: avoid }
.card, .scroll { background: var(--card); border: 1px solid var(--line); border-radius: 8px }
.card { padding: 12px 14px; min-width: 0 } .card .note { margin-bottom: 0 }
.scroll { overflow-x: auto; margin: 8px 0 }
summary { cursor: pointer; font-size: 14px; margin-top: 6px }
table { border-collapse: collapse; width: 100%; font-size: 13px }
th, td { padding: 5px 10px; text-align: right; white-space: nowrap }
th { color: var(--soft); font-weight: 500 } td { border-top: 1px solid var(--line) }
th.text, td.text { text-align: left }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 1px 12px; margin: 0;
  font-size: 13px } dt { color: var(--soft) } dd { margin: 0 }
.key::before { content: ""; display: inline-block; width: .7em; height: .7em; margin-right: .4em;
  border-radius: 50%; background: var(--c) }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; margin: 4px 0; font-size: 13px }
.bars { display: grid; grid-template-columns: 1fr max-content max-content; gap: 2px 10px;
  align-items: center; font-size: 13px; text-align: right }
.bars.named { grid-template-columns: fit-content(40%) 1fr max-content }
.bars h4 { grid-column: 1 / -1; margin: 6px 0 0; font-weight: 400; text-align: left;
  color: var(--soft) }
.track { display: flex; height: 12px } .track i { background: var(--c); min-width: 1px }
.card > .track { height: 20px }
svg { display: block; width: 100%; height: auto }
svg text { fill: var(--soft); font-size: 12px } svg .grid { stroke: var(--line) }
svg .series path { fill: none; stroke: var(--c); stroke-width: 2 }
svg .series .error { stroke-width: 1.2 } svg .series .dashed { stroke-dasharray: 5 4 }
svg .series circle { fill: var(--c) } svg .series .hit { fill: transparent }
@media print { .card { break-inside: avoid } }
)css";

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(std::string(text))) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      safe += c;
    } else {
      safe += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return safe;
}

std::string element(std::string_view tag, std::string_view kind, std::string_view html) {
  const std::string attribute = kind.empty() ? "" : fmt::format(R"( class="{}")", kind);
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, html);
}

std::string note(std::string_view text) { return element("p", "note", escaped(text)); }

std::string list(const std::vector<std::string>& lines) {
  std::string items;
  for (const std::string& line : lines) items += element("li", "", escaped(line));
  return lines.empty() ? "" : element("ul", "", items);
}

std::string table(const TextTable& table) {
  const TextTable shown = table.pruned();
  const auto row_of = [&](std::string_view tag, const std::vector<std::string>& texts) {
    std::string cells;
    for (std::size_t i = 0; i < texts.size(); ++i)
      cells += element(tag, shown.is_text(i) ? "text" : "", escaped(texts[i]));
    return element("tr", "", cells) + "\n";
  };
  std::string rows = row_of("th", shown.header);
  for (const std::vector<std::string>& row : shown.rows) rows += row_of("td", row);
  return shown.rows.empty() ? "" : element("div", "scroll", element("table", "", rows));
}

std::string card(std::string_view title, std::string_view html) {
  return element("div", "card", element("h3", "", escaped(title)).append(html)) + "\n";
}

std::string cards(std::string_view html) {
  return html.empty() ? "" : element("div", "cards", html);
}

std::string colour(std::size_t index) { return fmt::format("c{}", index % kColours); }

std::string keyed(std::size_t index, std::string_view name) {
  return element("span", "key " + colour(index), escaped(name));
}

std::string bar(std::size_t index, double share, std::string_view hint) {
  return fmt::format(R"(<i class="{}" style="width:{:.1f}%" title="{}"></i>)", colour(index),
                     100 * std::clamp(share, 0.0, 1.0), escaped(hint));
}

std::string folded(std::string_view summary, std::string_view content) {
  return element("details", "", element("summary", "", escaped(summary)).append(content));
}

std::string page(std::string_view title, std::string_view html) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
{2}
</body>
</html>
)",
                     escaped(title), kStyle, html);
}

}  // namespace weft::html
