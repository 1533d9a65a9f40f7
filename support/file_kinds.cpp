#include "weft/support/file_kinds.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "weft/support/fail.h"
#include "weft/support/file_watch.h"
#include "weft/support/text.h"

namespace weft {
namespace {

struct FoundKind {
  std::string_view name;       ///< Empty if it is not known.
  std::vector<Wanted> may_be;  ///< Those readers judge it for themselves.
};

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

FoundKind kind_of_json(std::string text) {
  std::erase_if(text, [](char c) { return is_blank(c) || c == '\n' || c == '\r'; });
  if (text.starts_with(R"({"format":"weft-sweep-journal")"))
    return {"a sweep's journal", {Wanted::journal}};
  if (contains(text, R"("format":"weft-bench-results")"))
    return {"a file of benchmark results", {Wanted::results}};
  if (text.starts_with(R"({"member":)") && contains(text, R"("train_loss":)"))
    return {"a training log", {Wanted::rows}};
  if (contains(text, R"("traceEvents":)")) return {"a trace", {Wanted::rows}};
  if (contains(text, R"("cases":[{)")) return {"a benchmark suite", {Wanted::suite, Wanted::rows}};
  if (!text.starts_with("{\"")) return {};
  // Any of these may be cut short or damaged, which its own reader says better.
  return {"JSON", {Wanted::config, Wanted::rows, Wanted::results, Wanted::suite, Wanted::journal}};
}

/// Two lines with as many commas, which no vector, JSON or model has.
bool starts_like_table(std::string_view head) {
  const std::vector<std::string> lines = split_text(head.substr(0, 8192), "\n");
  const auto commas = [&](std::size_t line) { return std::ranges::count(lines[line], ','); };
  const auto ends_in_vector = [&](std::size_t line) {
    return lines[line].find_first_of(" \t", lines[line].rfind(',') + 2) != std::string::npos;
  };
  return lines.size() > 2 && !contains(head, {"\0", 1}) && !contains(lines[0], "{") &&
         !lines[0].starts_with('/') && commas(0) > 0 && commas(0) == commas(1) &&
         !ends_in_vector(0);
}

FoundKind kind_by_head(std::string_view head) {
  // A safetensors file starts with the eight bytes of a small number.
  if (head.size() > 9 && head.substr(4, 5) == std::string_view("\0\0\0\0{", 5)) {
    return {contains(head, R"("format":"weft-model")")        ? "a Weft model"
            : contains(head, R"("format":"weft-checkpoint")") ? "a Weft checkpoint"
                                                              : "a safetensors file",
            {Wanted::model}};
  }
  if (head.starts_with("WFTCACHE")) return {"a cache of encoded rows", {}};
  if (head.starts_with('\x08') && head.find('\x12') == 2) return {"an ONNX model", {}};
  if (head.starts_with("\x93NUMPY")) return {"a NumPy array", {Wanted::vectors, Wanted::rows}};
  if (head.starts_with("PAR1\x15")) return {"a Parquet file", {Wanted::rows}};
  if (lowered(head.substr(0, 14)) == "<!doctype html") return {"a web page", {}};
  if (head.starts_with('{')) return kind_of_json(std::string(head));
  if (starts_like_table(head)) return {"a CSV table", {Wanted::rows}};
  return {};
}

}  // namespace

void refuse_other_kinds(const std::string& path, Wanted wanted) {
  constexpr std::array kWantedNames{"a Weft model",      "a table of rows",
                                    "a file of vectors", "a config",
                                    "a sweep's journal", "a file of benchmark results",
                                    "a benchmark suite"};
  if (!FileStamp::of(path) || (path != "-" && ::access(path.c_str(), R_OK) != 0)) return;
  std::string head(1 << 16, '\0');
  head.resize(File::open(path).read(head.data(), head.size(), 0));
  const FoundKind found = kind_by_head(head);
  if (found.name.empty() || std::ranges::count(found.may_be, wanted) > 0) return;
  fail(ErrorCode::bad_input, "{} is not {}: it is {}", name_of_path(path),
       kWantedNames.at(static_cast<std::size_t>(wanted)), found.name);
}

}  // namespace weft
