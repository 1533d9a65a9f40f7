#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "weft/runtime/communicator.h"
#include "weft/support/fail.h"

// Joining the job that mpirun started, and the few patterns that its ranks talk in.
namespace weft {

/// The job that this process is a rank of, or null if it runs alone, which needs no MPI. Call its
/// finish() on success. After an error just exit with a failure, which ends the other ranks.
Communicator* join_job();

/// Waits for a message from `from`, or from any rank, and leaves the core to others meanwhile.
Message receive_message(Communicator& job, std::optional<u32> from = {});
/// Waits for the started transfers.
void wait_for_transfers(Communicator& job);

template <class Plain>
std::string as_message(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Plain>
Plain from_message(const std::string& bytes) {
  require(bytes.size() == sizeof(Plain), "the ranks run different builds of Weft");
  Plain value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

struct RankPlaces {
  std::vector<std::string> machines;  ///< By rank.
  u32 sharers = 1;                    ///< The ranks that are bound to this one's cores, itself too.
};

// Every rank calls these, in the same order, with no other messages under way.
/// What each rank gave, by rank.
std::vector<std::string> gather_from_all(Communicator& job, const std::string& mine);
/// The same for a struct of numbers.
template <class Plain>
std::vector<Plain> gather_plain(Communicator& job, const Plain& mine) {
  std::vector<Plain> all;
  for (const std::string& bytes : gather_from_all(job, as_message(mine)))
    all.push_back(from_message<Plain>(bytes));
  return all;
}
std::vector<float> sum_over_ranks(Communicator& job, std::span<const float> mine);
RankPlaces locate_ranks(Communicator& job);
/// Whether any rank says yes.
bool any_rank(Communicator& job, bool mine);

}  // namespace weft
