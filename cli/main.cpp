#include <exception>
#include <new>

#include "weft/cli/commands.h"
#include "weft/cli/terminal.h"

int main(int argc, char** argv) {
  using namespace weft::cli;
  try {
    const std::vector<Command> commands{
        train_command(),   sweep_command(),      predict_command(),   eval_command(),
        info_command(),    embeddings_command(), neighbors_command(), export_command(),
        bench_command(),   compare_command(),    cost_command(),      report_command(),
        devices_command(), selftest_command(),
    };
    survive_file_size_limit();
    const int status = run_command_line(commands, argc, argv);
    flush_output();
    return status;
  } catch (const std::bad_alloc&) {
    say("weft: out of memory");
  } catch (const std::exception& error) {
    say(std::string("weft: ") + error.what());
  }
  return interrupted() ? interrupt_status() : 1;
}
