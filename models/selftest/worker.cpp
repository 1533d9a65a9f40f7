#include "weft/models/selftest/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

constexpr const char* kJobVariable = "WEFT_SELFTEST_JOB";
constexpr int kAnswerDescriptor = 3;

}  // namespace

// A fork would inherit drivers that are started, and none of them survives that.
Worker::Worker(const std::string& program, const std::string& job) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_system("make a pipe to", program);
  answers_.emplace(ends[0], program);
  const File writing_end(ends[1], program);

  std::string assignment = fmt::format("{}={}", kJobVariable, job);
  std::vector<char*> variables{assignment.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);
  std::array<std::string, 2> words{"weft", "selftest"};
  const std::array<char*, 3> arguments{words[0].data(), words[1].data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kAnswerDescriptor);
  // What a driver prints must stay out of the results.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error = posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(),
                                variables.data());
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) fail_system("start", program);
}

// A process that is stuck inside a driver may not even die, and is then left behind.
Worker::~Worker() {
  if (process_ < 0) return;
  kill(process_, SIGKILL);
  await_exit(now_seconds() + 5);
}

std::optional<std::string> Worker::next_line(double seconds) {
  const double deadline = now_seconds() + seconds;
  while (unread_.find('\n') == std::string::npos && now_seconds() < deadline) {
    pollfd waiting{answers_.value().descriptor(), POLLIN, 0};
    if (poll(&waiting, 1, 100) <= 0) continue;
    std::array<char, 4096> bytes{};
    const u64 count = answers_.value().read(bytes.data(), bytes.size(), std::nullopt);
    if (count == 0) break;
    unread_.append(bytes.data(), count);
  }
  if (const std::size_t end = unread_.find('\n'); end != std::string::npos) {
    std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    return line;
  }
  hung_ = !await_exit(deadline);
  if (hung_) fault_ = fmt::format("it hung: no answer in {:g} s", seconds);
  return std::nullopt;
}

bool Worker::await_exit(double deadline) {
  int status = 0;
  while (process_ >= 0 && waitpid(process_, &status, WNOHANG) == 0) {
    if (now_seconds() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  process_ = -1;
  if (WIFSIGNALED(status)) {
    fault_ =
        fmt::format("it crashed: {} (signal {})", strsignal(WTERMSIG(status)), WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    fault_ = fmt::format("it ended the process with status {}", WEXITSTATUS(status));
  }
  return true;
}

std::optional<std::string> Worker::own_job() {
  const char* job = std::getenv(kJobVariable);
  if (job == nullptr) return std::nullopt;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A compiler that the driver starts must not hold the pipe open after a crash.
  fcntl(kAnswerDescriptor, F_SETFD, FD_CLOEXEC);
  return job;
}

void Worker::answer(const std::string& line) {
  static const File pipe(kAnswerDescriptor, "the self-test's pipe");
  pipe.write((line + "\n").data(), line.size() + 1, std::nullopt);
}

}  // namespace weft
