// Instructions that are a function of one lane's operands.
#pragma once

#include <utility>

#include "weft/tests/backends/ptx/instruction.h"

namespace weft::ptx {

template <class Function, class Call = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Result, class... Inputs>
struct Lanewise<Function, Result (Function::*)(Inputs...) const> {
  static constexpr u32 kOperands = 1 + sizeof...(Inputs);

  static void run(const Instruction& instruction, const Warp& warp, Lanes lanes) {
    run_on(instruction.operands, warp, lanes, std::index_sequence_for<Inputs...>());
    widen_result<Result>(instruction, instruction.operands[0], warp, lanes);
  }

  template <std::size_t... input>
  static void run_on(const auto& operands, const Warp& warp, Lanes lanes,
                     std::index_sequence<input...>) {
    warp.set_lanes(operands[0], lanes, [&](u32 lane) {
      return Function()(warp.get<Inputs>(operands[input + 1], lane)...);
    });
  }
};

/// The lambda's parameters and result give the operands' types. Idle lanes compute it too, so it
/// must be defined for any value.
template <class Function>
void define_lanewise(InstructionSet& set, const std::string& opcode, Function) {
  set.emplace(opcode, Definition{Lanewise<Function>::run, Lanewise<Function>::kOperands});
}

}  // namespace weft::ptx
