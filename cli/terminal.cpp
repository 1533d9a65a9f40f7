#include "weft/cli/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <mutex>

#include "weft/support/fail.h"
#include "weft/support/file.h"
#include "weft/support/text.h"

namespace weft::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
std::atomic<int> caught_signal{0};
std::mutex messages_mutex;
bool status_is_showing = false;

/// A message that cannot be written is dropped, and so is one whose reader has stalled once the
/// run is asked to stop.
void write_message(std::string_view text) {
  constexpr int kMillisecondsToWait = 100;
  while (!text.empty()) {
    pollfd stream{.fd = STDERR_FILENO, .events = POLLOUT};
    if (::poll(&stream, 1, kMillisecondsToWait) <= 0) {
      if (interrupted()) return;
      continue;
    }
    const ssize_t size = ::write(STDERR_FILENO, text.data(), std::min<u64>(text.size(), PIPE_BUF));
    if (size < 0 && errno != EINTR && errno != EAGAIN) return;
    if (size > 0) text.remove_prefix(size);
  }
}

[[noreturn]] void fail_output() {
  // As other filters do when `head` has had enough.
  if (errno == EPIPE) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  fail_system("write", "standard output");
}

void handle(int signal, void (*handler)(int), int flags = 0) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART | flags;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void guard_streams() {
  // The next file to be opened would take a closed stream's number, and its messages. What stands
  // in is opened the wrong way round, so that using it still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  // An empty handler, since programs that this one starts would inherit SIG_IGN.
  for (const int signal : {SIGPIPE, SIGXFSZ}) handle(signal, [](int) {});
}

void print(std::string_view text) {
  static const bool is_terminal = isatty(STDOUT_FILENO) != 0;
  const std::string harmless = is_terminal ? escaped(text, "\n\t") : "";
  if (is_terminal) text = harmless;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_output();
}

void flush_output() {
  if (std::fflush(stdout) != 0) fail_output();
}

void say(std::string_view line) {
  const std::lock_guard lock(messages_mutex);
  write_message(std::string(std::exchange(status_is_showing, false) ? kClearLine : "") +
                escaped(line) + '\n');
}

void say_lines(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    say(line);
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
}

void show_status(std::string_view line) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::string text = escaped(line);
  // A line that wraps cannot be replaced.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
    text = text.substr(0, window.ws_col - 1);
  const std::lock_guard lock(messages_mutex);
  write_message(std::string(kClearLine) + text);
  status_is_showing = true;
}

void catch_interrupts() {
  const auto note = [](int signal) { caught_signal = signal; };
  handle(SIGINT, note, static_cast<int>(SA_RESETHAND));
  // Schedulers and `timeout` may send this one twice, and follow it with SIGKILL if they must.
  handle(SIGTERM, note);
  // A lost terminal, and schedulers' warnings. What `nohup` or a library has arranged stays.
  for (const int signal : {SIGHUP, SIGXCPU, SIGUSR1, SIGUSR2}) {
    struct sigaction now {};
    if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler == SIG_DFL) handle(signal, note);
  }
}

bool interrupted() { return caught_signal != 0; }

int interrupt_status() { return 128 + caught_signal; }

}  // namespace weft::cli
