#include "weft/runtime/rendezvous.h"

#include <algorithm>
#include <utility>

namespace weft {

Rendezvous::Rendezvous(std::shared_ptr<Device> device, u32 members,
                       std::chrono::milliseconds patience)
    : device_(std::move(device)), merger_(*device_), patience_(patience), members_(members) {}

void Rendezvous::join(u32 member) {
  const std::lock_guard lock(mutex_);
  members_[member].is_expected = true;
}

void Rendezvous::leave(u32 member) {
  const std::lock_guard lock(mutex_);
  members_[member].is_expected = false;
  changed_.notify_all();
}

bool Rendezvous::all_have_come() const {
  return std::ranges::all_of(members_, [](const Member& member) {
    return member.queue != nullptr || !member.is_expected;
  });
}

void Rendezvous::hand_over(u32 member, const HeldQueue& queue) {
  std::unique_lock lock(mutex_);
  Member& own = members_[member];
  own.queue = &queue;
  while (own.queue != nullptr) {
    const u64 round = rounds_;
    if (!changed_.wait_for(lock, patience_, [&] { return rounds_ != round || all_have_come(); })) {
      for (Member& other : members_) other.is_expected &= other.queue != nullptr;
    }
    if (rounds_ == round) run_round();
  }
  if (own.error) std::rethrow_exception(std::exchange(own.error, nullptr));
}

// Short queues go first. A member that validates while the others train then catches up with them,
// where taking all queues at once would keep it out of step for good.
std::vector<Rendezvous::Member*> Rendezvous::choose_members() {
  constexpr u32 kMostRoundsMissed = 8;
  u64 shortest = ~u64{0};
  bool takes_all = false;
  for (const Member& member : members_) {
    if (member.queue == nullptr) continue;
    shortest = std::min(shortest, expanded_size(*member.queue));
    takes_all |= member.rounds_missed == kMostRoundsMissed;
  }
  std::vector<Member*> chosen;
  for (Member& member : members_) {
    if (member.queue == nullptr) continue;
    ++member.rounds_missed;
    if (takes_all || expanded_size(*member.queue) <= 2 * shortest) chosen.push_back(&member);
  }
  return chosen;
}

void Rendezvous::run_round() {
  const std::vector<Member*> chosen = choose_members();
  std::exception_ptr error;
  try {
    std::vector<const HeldQueue*> queues(chosen.size());
    std::ranges::transform(chosen, queues.begin(), &Member::queue);
    const std::lock_guard turn(device_->turn());
    merger_.queue(queues);
  } catch (...) {
    error = std::current_exception();
  }
  for (Member* member : chosen) *member = {.is_expected = member->is_expected, .error = error};
  ++rounds_;
  changed_.notify_all();
}

}  // namespace weft
