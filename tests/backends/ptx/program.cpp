#include "weft/tests/backends/ptx/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "weft/tests/backends/ptx/fault.h"
#include "weft/tests/backends/ptx/syntax.h"

namespace weft::ptx {
namespace {

const Definition& definition_of(const Statement& statement) {
  static const InstructionSet known = [] {
    InstructionSet set;
    define_integer_arithmetic(set);
    define_float_arithmetic(set);
    define_accesses(set);
    define_control(set);
    define_matrix_instructions(set);
    return set;
  }();
  const bool unpacks = statement.starts_with_list && statement.name.starts_with("mov");
  const auto [first, last] =
      known.equal_range(std::string(statement.name) + (unpacks ? " {}" : ""));
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    return entry.second.operand_count == statement.operands.size();
  });
  if (found == last) throw Fault("the interpreter does not know this instruction");
  return found->second;
}

std::string with_single_spaces(std::string_view text) {
  std::string line;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) {
      line += static_cast<char>(letter);
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  return line;
}

class Assembler {
 public:
  explicit Assembler(const KernelSyntax& kernel) : program_{std::string(kernel.name)} {
    for (const char* name : {"%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", "%laneid", "%ctaid.y"}) {
      declare(name, 4);
    }
    for (const Parameter& parameter : kernel.parameters) {
      symbols_[std::string(parameter.name)] = constant(program_.parameter_words * sizeof(u64));
      program_.parameter_words += ceil_div(parameter.bytes, sizeof(u64));
      program_.parameter_bytes.push_back(parameter.bytes);
    }
    declare("_", 8);
    for (const char* name : {"%tid.y", "%tid.z", "%ctaid.z"}) symbols_[name] = constant(0);
    for (const char* name : {"%ntid.y", "%ntid.z", "%nctaid.z"}) symbols_[name] = constant(1);
    symbols_["WARP_SZ"] = constant(kWarpSize);
    u32 position = 0;
    for (const Statement& statement : kernel.body) {
      if (statement.kind == Statement::Kind::label) labels_[statement.name] = position;
      if (statement.kind == Statement::Kind::instruction) ++position;
    }
  }

  void add(const Statement& statement) try {
    const std::string name(statement.name);
    if (statement.kind == Statement::Kind::instruction) {
      add_instruction(statement);
    } else if (statement.kind == Statement::Kind::shared_variable) {
      symbols_[name] = constant(SharedMemory::address_of(program_.shared_variable_bytes.size()));
      program_.shared_variable_bytes.push_back(statement.size);
    } else if (statement.kind == Statement::Kind::registers) {
      if (statement.size == 0) declare(name, statement.element_bytes);
      for (u32 number = 0; number < statement.size; ++number) {
        declare(name + std::to_string(number), statement.element_bytes);
      }
    }
  } catch (const Fault& fault) {
    throw Fault(fmt::format("kernel {}, at `{}`: {}", program_.name,
                            with_single_spaces(statement.text), fault.what()));
  }

  Program finish() {
    // So that no lane runs past the end. It has no text, since it is none of the kernel's.
    program_.instructions.push_back({.flow = Flow::exit});
    return std::move(program_);
  }

 private:
  struct Symbol {
    Register place;
    bool is_wide;
  };

  Symbol new_register(bool wide) {
    return {std::exchange(program_.planes, program_.planes + (wide ? 2 : 1)), wide};
  }

  /// A name that is declared again, as in each block of inline assembly, is a new register.
  void declare(const std::string& name, u32 bytes) { symbols_[name] = new_register(bytes == 8); }

  Symbol constant(u64 bits) {
    const auto [entry, is_new] = constants_.try_emplace(bits);
    if (is_new) {
      entry->second = new_register(true);
      program_.constants.push_back({entry->second.place, bits});
    }
    return entry->second;
  }

  Symbol operand(std::string_view word) {
    const auto found = symbols_.find(std::string(word));
    return found != symbols_.end() ? found->second : constant(parse_number(word));
  }

  void add_instruction(const Statement& statement) {
    const Definition& definition = definition_of(statement);
    Instruction instruction{.run = definition.run,
                            .flow = definition.flow,
                            .guard_is_negated = statement.guard_is_negated,
                            .displacement = statement.displacement};
    if (!statement.guard.empty()) instruction.guard = operand(statement.guard).place;
    if (definition.flow == Flow::branch) {
      instruction.displacement = labels_.at(statement.operands[0]);
    } else {
      for (const std::string_view word : statement.operands) {
        const Symbol symbol = operand(word);
        if (instruction.operand_count == 0) instruction.has_wide_result = symbol.is_wide;
        instruction.operands.at(instruction.operand_count++) = symbol.place;
      }
    }
    if (definition.takes_whole_warp) {
      instruction.operands.at(instruction.operand_count++) = constant(~Lanes{0}).place;
    }
    if (definition.shared_bytes != 0) {
      program_.shared_cell_bytes = std::min(program_.shared_cell_bytes, definition.shared_bytes);
    }
    program_.has_read_only_loads |= definition.is_read_only_load;
    program_.instructions.push_back(instruction);
    program_.texts.push_back(with_single_spaces(statement.text));
  }

  Program program_;
  std::unordered_map<std::string, Symbol> symbols_;
  std::unordered_map<u64, Symbol> constants_;
  std::unordered_map<std::string_view, u32> labels_;
};

}  // namespace

std::vector<Program> assemble(std::string_view text) {
  std::vector<Program> programs;
  for (const KernelSyntax& kernel : parse_kernels(text)) {
    Assembler assembler(kernel);
    for (const Statement& statement : kernel.body) assembler.add(statement);
    programs.push_back(assembler.finish());
  }
  return programs;
}

}  // namespace weft::ptx
