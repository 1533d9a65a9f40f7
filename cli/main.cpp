#include <exception>
#include <new>

#include "weft/cli/commands.h"
#include "weft/cli/terminal.h"
#include "weft/runtime/error.h"

int main(int argc, char** argv) {
  using namespace weft::cli;
  guard_streams();
  try {
    const std::vector<Command> commands{
        train_command(),     sweep_command(),      predict_command(),  recommend_command(),
        eval_command(),      importance_command(), info_command(),     embeddings_command(),
        neighbors_command(), edit_command(),       quantize_command(), export_command(),
        serve_command(),     bench_command(),      compare_command(),  cost_command(),
        report_command(),    devices_command(),    selftest_command(),
    };
    const int status = run_command_line(commands, argc, argv);
    flush_output();
    return status;
  } catch (const std::bad_alloc&) {
    say("weft: out of memory");
  } catch (const weft::Error& error) {
    // A compiler's log has lines of its own.
    (error.code() == weft::ErrorCode::device ? say_lines
                                             : say)(std::string("weft: ") + error.what());
  } catch (const std::exception& error) {
    say(std::string("weft: ") + error.what());
  }
  return interrupted() ? interrupt_status() : 1;
}
