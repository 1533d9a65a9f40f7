#include "weft/cli/ranks.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "weft/support/fail.h"

namespace weft::cli {

std::function<int(const Arguments&)> as_rank_if_launched(
    std::function<int(const Arguments&, Communicator*)> run) {
  return [run = std::move(run)](const Arguments& arguments) {
    Communicator* const job = join_job();
    if (job == nullptr) return run(arguments, nullptr);
    try {
      const int status = run(arguments, job);
      job->finish();
      return status;
    } catch (const Error& error) {
      if (job->rank() == 0) throw;
      // Most errors strike every rank. The first rank's exit then ends this wait, and the user
      // reads the message once.
      std::signal(SIGTERM, SIG_DFL);
      std::this_thread::sleep_for(std::chrono::seconds(3));
      fail(error.code(), "rank {}: {}", job->rank(), error.what());
    }
  };
}

void restart_as_ranks(u32 ranks) {
  require(std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr, "these cases need at least 2 ranks");
  // Whoever started this process, root included, has chosen to run it.
  std::vector<std::string> words{"mpirun",
                                 "--allow-run-as-root",
                                 "--oversubscribe",
                                 "--bind-to",
                                 "none",
                                 "-n",
                                 std::to_string(ranks),
                                 std::filesystem::read_symlink("/proc/self/exe")};
  std::ifstream command_line("/proc/self/cmdline");
  std::string word;
  std::getline(command_line, word, '\0');
  while (std::getline(command_line, word, '\0')) words.push_back(word);
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  execvp(pointers[0], pointers.data());
  fail(ErrorCode::unavailable, "cannot start mpirun: {}. Install Open MPI (Debian: openmpi-bin)",
       std::strerror(errno));
}

}  // namespace weft::cli
