#pragma once

#include <memory>
#include <vector>

#include "weft/runtime/communicator.h"

namespace weft {

/// A job whose ranks are threads of this process.
class ThreadRanks {
 public:
  explicit ThreadRanks(u32 count);
  ~ThreadRanks();

  /// Runs `work` for each rank, the first on the calling thread, and waits for all. If one throws,
  /// those that wait for it stop too, and its error is thrown here. The ranks cannot talk after
  /// that.
  void run(FunctionRef<void(Communicator& job)> work);

 private:
  struct Shared;
  class Rank;

  std::unique_ptr<Shared> shared_;
  std::vector<std::unique_ptr<Communicator>> ranks_;
};

}  // namespace weft
