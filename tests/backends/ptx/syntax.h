// PTX text as kernels and their statements, with no meaning given to any opcode.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/base.h"

namespace weft::ptx {

/// An instruction, a label or a declaration. Its views are of the module's text.
struct Statement {
  enum class Kind { instruction, label, registers, shared_variable };

  Kind kind = Kind::instruction;
  std::string_view text;
  std::string_view name;  ///< The opcode with its modifiers, or what is declared.
  /// Of a shared variable, its bytes. Of registers such as %r<8> their number, and else 0.
  u32 size = 0;
  u32 element_bytes = 0;  ///< Of registers.

  std::string_view guard;
  bool guard_is_negated = false;
  /// In the order written. A list or a pair gives each of its members, and an address its base.
  std::vector<std::string_view> operands;
  bool starts_with_list = false;
  std::int64_t displacement = 0;  ///< Of the address.
};

struct Parameter {
  std::string_view name;
  u32 bytes;
};

struct KernelSyntax {
  std::string_view name;
  std::vector<Parameter> parameters;
  std::vector<Statement> body;
};

std::vector<KernelSyntax> parse_kernels(std::string_view text);

/// The bits of an integer, or of a float written as 0f3F800000.
u64 parse_number(std::string_view word);

}  // namespace weft::ptx
