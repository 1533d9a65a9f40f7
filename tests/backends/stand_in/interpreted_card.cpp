// Makes the simulator a libcuda.so.1 whose kernels run on the PTX interpreter. scripts/interpret.py
// puts it under a program, and sets the variables that are read here.
#include <fstream>

#include "weft/backends/plugin.h"
#include "weft/tests/backends/ptx/fatbin.h"
#include "weft/tests/backends/ptx/interpreter.h"
#include "weft/tests/backends/stand_in/simulator.h"

namespace weft::stand_in {
namespace {

int number_in(const char* variable, int otherwise) {
  return setting(variable).empty() ? otherwise : std::stoi(std::string(setting(variable)));
}

/// Each line is one write, since several processes may share the file.
void log_line(const std::string& line) {
  std::ofstream(std::string(setting("STAND_IN_LOG")), std::ios::app) << line + "\n";
}

/// Logs which instructions a kernel has reached, if that is more than when it last did.
void log_coverage(const ptx::Interpreter& kernel, std::string& logged) {
  std::string marks(kernel.reached().size(), '0');
  for (std::size_t i = 0; i < marks.size(); ++i) marks[i] += static_cast<char>(kernel.reached()[i]);
  if (marks == logged) return;
  logged = marks;
  log_line(fmt::format("reached {} {}", kernel.program().name, marks));
}

Function interpreted(ptx::Program program) {
  const auto kernel = std::make_shared<ptx::Interpreter>(std::move(program));
  std::string logged;
  log_coverage(*kernel, logged);
  const auto run = [kernel, logged](Grid grid, u32 height, std::span<const u64> arguments) mutable {
    static int launches = 0;
    if (++launches == number_in("STAND_IN_FAULTY_LAUNCH", 0)) throw ptx::Fault("a planted fault");
    const ptx::LaunchCounts counts =
        kernel->launch(simulator().memory, grid.groups, grid.group_size, arguments, height);
    log_line(
        fmt::format("launch {} {} {}", kernel->program().name, counts.instructions, counts.chain));
    log_coverage(*kernel, logged);
  };
  return {kernel->program().parameter_bytes, run};
}

struct InterpretedCard {
  InterpretedCard() {
    const int capability = number_in("STAND_IN_CAPABILITY", 120);
    Settings& settings = simulator().settings;
    settings.architecture = fmt::format("sm_{}", capability);
    settings.integrated_cards = number_in("STAND_IN_INTEGRATED_CARDS", 0);
    settings.cards = 1 + settings.integrated_cards;
    settings.memory_bytes = u64{8} << 30;
    settings.loader = [newest = number_in("STAND_IN_PTX", capability)](const void* image) {
      auto code = std::make_shared<Code>();
      for (const ptx::Program& program : ptx::assemble(ptx::ptx_in_fatbin(image, newest))) {
        code->functions.emplace(program.name, interpreted(program));
      }
      return code;
    };
  }

  // The host code ignores what a release returns, so not every broken rule becomes an error.
  ~InterpretedCard() {
    for (const std::string& broken : simulator().broken_rules) log_line("broken " + broken);
  }
};

const InterpretedCard card;

}  // namespace
}  // namespace weft::stand_in
