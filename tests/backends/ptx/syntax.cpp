#include "weft/tests/backends/ptx/syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "weft/tests/backends/ptx/fault.h"

namespace weft::ptx {
namespace {

/// Words, strings and single marks, without the comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { advance(); }

  bool ended() const { return next_.empty(); }
  std::string_view peek() const { return next_; }

  std::string_view take() {
    if (ended()) throw Fault("the PTX ends within a statement");
    const std::string_view taken = next_;
    advance();
    return taken;
  }

  bool take_if(std::string_view token) {
    const bool found = next_ == token;
    if (found) advance();
    return found;
  }

  /// Returns the token, whose place in the text is thereby known.
  std::string_view skip_past(std::string_view token) {
    while (next_ != token) take();
    return take();
  }

 private:
  static bool is_in_word(unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_$%.-").find(letter) != std::string::npos;
  }

  void skip(std::size_t letters) { rest_.remove_prefix(std::min(letters, rest_.size())); }

  void advance() {
    for (skip(rest_.find_first_not_of(" \t\r\n")); rest_.starts_with("//");) {
      skip(rest_.find('\n'));
      skip(rest_.find_first_not_of(" \t\r\n"));
    }
    std::size_t length = rest_.starts_with('"') ? rest_.find('"', 1) + 1 : 0;
    while (length < rest_.size()) {
      const bool scoped = rest_.substr(length, 2) == "::";
      if (!scoped && !is_in_word(rest_[length])) break;
      length += scoped ? 2 : 1;
    }
    next_ = rest_.substr(0, std::max<std::size_t>(length, 1));
    skip(next_.size());
  }

  std::string_view rest_;
  std::string_view next_;
};

/// Takes a declaration's attributes, such as ".align 16 .b8", and returns the size of its type.
u32 take_attributes(Tokens& tokens) {
  u32 bytes = 0;
  while (tokens.peek().starts_with('.')) {
    const std::string_view attribute = tokens.take();
    if (attribute == ".align") tokens.take();
    if (attribute.size() > 2 && std::isdigit(attribute[2]) != 0) {
      bytes = parse_number(attribute.substr(2)) / 8;
    }
  }
  return bytes;
}

/// The number between two marks, if the first comes next.
u32 take_count(Tokens& tokens, std::string_view opening, u32 otherwise) {
  if (!tokens.take_if(opening)) return otherwise;
  const u32 count = parse_number(tokens.take());
  tokens.take();
  return count;
}

/// The name and size of a parameter or a variable.
Parameter take_variable(Tokens& tokens) {
  const u32 element_bytes = take_attributes(tokens);
  const std::string_view name = tokens.take();
  return {name, element_bytes * take_count(tokens, "[", 1)};
}

void take_registers(Tokens& tokens, std::vector<Statement>& body) {
  const u32 element_bytes = take_attributes(tokens);
  do {
    body.push_back({.kind = Statement::Kind::registers,
                    .name = tokens.take(),
                    .size = take_count(tokens, "<", 0),
                    .element_bytes = element_bytes});
  } while (tokens.take() == ",");
}

Statement take_instruction_or_label(Tokens& tokens) {
  const char* start = tokens.peek().data();
  Statement statement;
  if (tokens.take_if("@")) {
    statement.guard_is_negated = tokens.take_if("!");
    statement.guard = tokens.take();
  }
  statement.name = tokens.take();
  if (tokens.take_if(":")) return {.kind = Statement::Kind::label, .name = statement.name};
  statement.starts_with_list = tokens.peek() == "{";
  while (tokens.peek() != ";") {
    const std::string_view token = tokens.take();
    if (token == "+") {
      statement.displacement = static_cast<std::int64_t>(parse_number(tokens.take()));
    } else if (token.find_first_of(",{}[]|") != 0) {
      statement.operands.push_back(token);
    }
  }
  statement.text = {start, tokens.take().data()};
  return statement;
}

Statement take_shared_variable(Tokens& tokens) {
  const auto [name, bytes] = take_variable(tokens);
  tokens.skip_past(";");
  return {.kind = Statement::Kind::shared_variable, .name = name, .size = bytes};
}

KernelSyntax take_kernel(Tokens& tokens) {
  KernelSyntax kernel{tokens.take()};
  tokens.skip_past("(");
  for (; !tokens.take_if(")"); tokens.take_if(",")) {
    kernel.parameters.push_back(take_variable(tokens));
  }
  tokens.skip_past("{");
  for (int depth = 1; depth > 0;) {
    if (tokens.take_if("{")) {
      ++depth;
    } else if (tokens.take_if("}")) {
      --depth;
    } else if (tokens.take_if(".reg")) {
      take_registers(tokens, kernel.body);
    } else if (tokens.take_if(".shared")) {
      kernel.body.push_back(take_shared_variable(tokens));
    } else if (tokens.take_if(".pragma")) {
      tokens.skip_past(";");
    } else {
      kernel.body.push_back(take_instruction_or_label(tokens));
    }
  }
  return kernel;
}

}  // namespace

// A function or a variable outside the kernels is passed over, and named if a kernel uses it.
std::vector<KernelSyntax> parse_kernels(std::string_view text) {
  std::vector<KernelSyntax> kernels;
  for (Tokens tokens(text); !tokens.ended();) {
    if (tokens.take() == ".entry") kernels.push_back(take_kernel(tokens));
  }
  return kernels;
}

u64 parse_number(std::string_view word) {
  std::string_view digits = word;
  const bool negative = digits.starts_with('-');
  const bool hexadecimal = digits.size() > 2 && std::isalpha(digits[negative ? 2 : 1]) != 0;
  digits.remove_prefix((negative ? 1 : 0) + (hexadecimal ? 2 : 0));
  if (digits.ends_with('U')) digits.remove_suffix(1);
  u64 value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    throw Fault(fmt::format("'{}' is no register, variable or number that is known", word));
  }
  return negative ? -value : value;
}

}  // namespace weft::ptx
