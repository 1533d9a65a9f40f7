#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "weft/support/file.h"

namespace weft {

/// `PROGRAM selftest`, run as a child process that does one job and answers in lines. A driver's
/// crash or hang then ends only the child.
class Worker {
 public:
  Worker(const std::string& program, const std::string& job);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Nothing if the worker has ended, or stays silent for `seconds` and is killed.
  std::optional<std::string> next_line(double seconds);
  /// How it ended, once next_line() gave nothing. Empty if it ended well.
  const std::string& fault() const { return fault_; }
  bool hung() const { return hung_; }

  // In the child.
  /// The job, if this process was started as a worker.
  static std::optional<std::string> own_job();
  static void answer(const std::string& line);

 private:
  bool await_exit(double deadline);

  pid_t process_ = -1;
  std::optional<File> answers_;
  std::string unread_;
  std::string fault_;
  bool hung_ = false;
};

}  // namespace weft
