#include "weft/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "weft/support/fail.h"
#include "weft/support/file.h"

namespace weft::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";
std::atomic<int> caught_signal{0};
bool status_is_showing = false;

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size())
    fail_system("write", "standard output");
}

void flush_output() {
  if (std::fflush(stdout) != 0) fail_system("write", "standard output");
}

void say(std::string_view line) {
  std::fprintf(stderr, "%s%.*s\n", std::exchange(status_is_showing, false) ? kClearLine : "",
               static_cast<int>(line.size()), line.data());
}

void show_status(std::string_view line) {
  if (isatty(STDERR_FILENO) == 0) return;
  // A line that wraps cannot be replaced.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
    line = line.substr(0, window.ws_col - 1);
  std::fprintf(stderr, "%s%.*s", kClearLine, static_cast<int>(line.size()), line.data());
  status_is_showing = true;
}

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught_signal = signal; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  // Schedulers and `timeout` may send this one twice, and follow it with SIGKILL if they must.
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return caught_signal != 0; }

int interrupt_status() { return 128 + caught_signal; }

void survive_file_size_limit() { std::signal(SIGXFSZ, SIG_IGN); }

}  // namespace weft::cli
