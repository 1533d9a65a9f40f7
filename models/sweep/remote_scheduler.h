#pragma once

#include <mutex>

#include "weft/models/distributed/communicator.h"
#include "weft/models/sweep/local_scheduler.h"

// A sweep under mpirun. The first rank keeps the scheduler, and the others ask it.
namespace weft {

class RemoteScheduler final : public TrialScheduler {
 public:
  /// Waiting for an answer ends with ErrorCode::cancelled once `give_up` says so.
  RemoteScheduler(Communicator& job, std::function<bool()> give_up)
      : job_(job), give_up_(std::move(give_up)) {}

  u64 next_trial() override;
  bool is_hopeless(const Trial& trial) override;
  /// A model that is the best so far travels to the first rank, so no folder need be shared.
  void record(const Trial& trial, const Saver& save) override;
  /// Says that this rank will ask no more.
  void leave();

 private:
  u64 ask(char question, const Trial& trial, const std::string& model = "");

  Communicator& job_;
  std::function<bool()> give_up_;
  std::mutex mutex_;
};

/// Answers the other ranks until all have left, or `give_up` says so.
void serve_ranks(Communicator& job, LocalScheduler& scheduler, FunctionRef<bool()> give_up);

}  // namespace weft
