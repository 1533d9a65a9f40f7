#include "weft/backends/opencl/signatures.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft::opencl {
namespace {

constexpr std::size_t kNowhere = std::string::npos;
constexpr std::string_view kSpace = " \t\r\n";

std::string blank_comments(std::string_view source) {
  std::string text(source);
  for (std::size_t at = text.find('/'); at != kNowhere; at = text.find('/', at + 1)) {
    const bool to_line_end = text.compare(at, 2, "//") == 0;
    if (!to_line_end && text.compare(at, 2, "/*") != 0) continue;
    const std::size_t mark = text.find(to_line_end ? "\n" : "*/", at + 2);
    const std::size_t end = mark == kNowhere ? text.size() : mark + (to_line_end ? 0 : 2);
    std::replace_if(
        text.begin() + at, text.begin() + end, [](char letter) { return letter != '\n'; }, ' ');
  }
  return text;
}

/// The next KERNEL or TILE_KERNEL that starts a line, which is how the build finds kernels too.
std::size_t find_kernel(std::string_view text, std::size_t from) {
  constexpr std::string_view kWord = "KERNEL";
  constexpr std::string_view kPrefix = "TILE_";
  for (std::size_t at = text.find(kWord, from); at != kNowhere; at = text.find(kWord, at + 1)) {
    const std::size_t start = text.substr(0, at).ends_with(kPrefix) ? at - kPrefix.size() : at;
    const std::size_t before = text.substr(0, start).find_last_not_of(" \t");
    const bool starts_line = before == kNowhere || text[before] == '\n';
    if (starts_line && text.find_first_of(kSpace, at) == at + kWord.size()) return at;
  }
  return kNowhere;
}

/// Appends the rewritten list to `output`, and returns the declarations for the body.
std::string split_parameter_list(std::string_view list, std::string& output) {
  std::string declarations;
  for (std::size_t begin = 0, index = 0; begin <= list.size(); ++index) {
    const std::size_t end = std::min(list.find(',', begin), list.size());
    std::string parameter(list.substr(begin, end - begin));
    begin = end + 1;
    if (index > 0) output += ',';
    const std::size_t star = parameter.rfind('*');
    if (star == kNowhere) {
      output += parameter;
      continue;
    }
    output.append(std::ranges::count(parameter, '\n'), '\n');
    output += fmt::format("GLOBAL u32* weft_buffer{0}, u64 weft_offset{0}", index);
    std::ranges::replace_if(
        parameter, [](char letter) { return kSpace.find(letter) != kNowhere; }, ' ');
    declarations += fmt::format(" {0} = ({1})(weft_buffer{2} + weft_offset{2});", parameter,
                                parameter.substr(0, star + 1), index);
  }
  return declarations;
}

}  // namespace

std::string split_pointer_parameters(std::string_view source) {
  const std::string blanked = blank_comments(source);
  const std::string_view text = blanked;
  std::string output;
  std::size_t done = 0;
  for (std::size_t at = find_kernel(text, 0); at != kNowhere; at = find_kernel(text, done)) {
    const std::size_t open = text.find('(', at);
    const std::size_t body = text.find('{', open);
    require(body != kNowhere, "opencl: a kernel has no body: {}", text.substr(at, open - at));
    const std::size_t close = text.rfind(')', body);
    output += text.substr(done, open + 1 - done);
    const std::string pointers =
        split_parameter_list(text.substr(open + 1, close - open - 1), output);
    output += text.substr(close, body + 1 - close);
    output += pointers;
    done = body + 1;
  }
  return output += text.substr(done);
}

}  // namespace weft::opencl
