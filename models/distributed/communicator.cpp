#include "weft/models/distributed/communicator.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "weft/runtime/plugin_loader.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Within a step a wait is short, and sleeping would cost more than it. A long one, for a rank
/// that reads or saves, should not burn a core.
void wait_until(Communicator& job, FunctionRef<bool()> done) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    std::this_thread::yield();
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited < 100ms) continue;
    if (job.while_waiting) job.while_waiting();
    // A large transfer moves only while it is polled, so polls come in bursts.
    for (int poll = 0; poll < 32; ++poll) {
      if (done()) return;
    }
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 256, 10ms));
  }
}

std::string machine_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<u64> launcher_count(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? parse_count(text) : std::nullopt;
}

/// How many ranks the launcher started. PMIx tells a process its rank, but only MPI can ask it for
/// the size.
std::optional<u64> launched_ranks() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const auto size = launcher_count(variable)) return size;
  }
  // Slurm's tasks are one job only if srun was told to connect them.
  return launcher_count("PMIX_RANK") ? launcher_count("SLURM_STEP_NUM_TASKS") : 1;
}

}  // namespace

Communicator* join_job() {
  const std::optional<u64> launched = launched_ranks();
  if (launched && *launched <= 1) return nullptr;
  const bool maybe_alone = !launched && launcher_count("PMIX_RANK") == 0;
  const std::string count = launched ? std::to_string(*launched) : "several";
  Communicator* job = nullptr;
  try {
    job = &load_mpi_plugin();
  } catch (const Error& error) {
    if (maybe_alone) return nullptr;  // Any other ranks report it.
    fail(ErrorCode::unavailable,
         "this process is one of {} ranks, but MPI is not available: {}. To use it, install Open "
         "MPI (Debian: libopenmpi-dev), and build Weft with -DWEFT_MPI=ON",
         count, error.what());
  }
  if (maybe_alone && job->size() == 1) {
    job->finish();
    return nullptr;
  }
  if (launched ? job->size() != *launched : job->size() == 1) {
    fail(ErrorCode::unavailable,
         "the launcher started {} ranks, but {} sees {}: use the mpirun that came with it", count,
         job->library(), job->size());
  }
  return job;
}

Message receive_message(Communicator& job, std::optional<u32> from) {
  std::optional<Message> message;
  wait_until(job, [&] { return (message = job.poll_message(from)).has_value(); });
  return std::move(message).value();
}

void wait_for_transfers(Communicator& job) {
  wait_until(job, [&] { return job.progress(); });
}

std::vector<std::string> gather_from_all(Communicator& job, const std::string& mine) {
  std::vector<std::string> all(job.size());
  if (job.rank() != 0) {
    job.send_message(0, mine);
    for (std::string& each : all) each = receive_message(job, 0).bytes;
    return all;
  }
  all[0] = mine;
  for (u32 rank = 1; rank < job.size(); ++rank) all[rank] = receive_message(job, rank).bytes;
  for (u32 rank = 1; rank < job.size(); ++rank) {
    for (const std::string& each : all) job.send_message(rank, each);
  }
  return all;
}

RankPlaces locate_ranks(Communicator& job) {
  const std::string machine = machine_name();
  const std::vector<std::string> places = gather_from_all(job, machine + core_mask());
  return {gather_from_all(job, machine),
          static_cast<u32>(std::ranges::count(places, places[job.rank()]))};
}

std::vector<float> sum_over_ranks(Communicator& job, std::span<const float> mine) {
  std::vector<float> sums(mine.size());
  job.start_sum(mine, sums);
  wait_for_transfers(job);
  return sums;
}

bool any_rank(Communicator& job, bool mine) {
  return sum_over_ranks(job, std::array{mine ? 1.0F : 0.0F})[0] > 0;
}

}  // namespace weft
