#include "weft/models/distributed/link.h"

#include <algorithm>

#include "weft/runtime/profiler.h"

namespace weft {

void Link::use(std::shared_ptr<Collectives> collectives) {
  collectives_ = std::move(collectives);
  job_.while_waiting = nullptr;
  if (!collectives_) return;
  // The rank that this one waits for may itself be waiting for this one's card.
  job_.while_waiting = [this] { collectives_->check(); };
  job_.on_failure([weak = std::weak_ptr(collectives_)] {
    if (const auto live = weak.lock()) live->abort();
  });
}

void Link::send(u32 to, const Tensor& words) {
  if (words.size() == 0) return;
  if (to != job_.rank()) costs_.bytes_sent += words.size() * Tensor::kElementBytes;
  sends_.push_back({to, words});
}

void Link::receive(u32 from, const Tensor& words) {
  if (words.size() > 0) receives_.push_back({from, words});
}

void Link::copy_to_self() {
  const auto is_own = [&](const PeerTransfer& transfer) { return transfer.peer == job_.rank(); };
  auto receive = receives_.begin();
  for (const PeerTransfer& send : sends_) {
    if (!is_own(send)) continue;
    receive = std::find_if(receive, receives_.end(), is_own);
    const Tensor& target = receive++->words;
    if (send.words.buffer().host_data() != nullptr) {
      upload(device_, target, send.words.host_data());
    } else if (target.buffer().host_data() != nullptr) {
      download(device_, send.words, target.host_data());
    } else {
      copy(device_, send.words, target);
    }
  }
  std::erase_if(sends_, is_own);
  std::erase_if(receives_, is_own);
}

std::span<std::byte> Link::host_bytes(const Tensor& words, bool is_target) {
  const u64 bytes = words.size() * Tensor::kElementBytes;
  if (words.buffer().host_data() != nullptr) return {words.host_data<std::byte>(), bytes};
  if (staged_in_use_ == staged_.size()) staged_.emplace_back();
  Staged& staged = staged_[staged_in_use_++];
  if (staged.bytes.size() < bytes) staged.bytes.resize(bytes);
  if (is_target) {
    staged.target = words;
  } else {
    download(device_, words, staged.bytes.data());
  }
  return {staged.bytes.data(), bytes};
}

void Link::start_through_host() {
  for (const auto& [from, words] : receives_) job_.start_receive(from, host_bytes(words, true));
  for (const auto& [to, words] : sends_) job_.start_send(to, host_bytes(words, false));
}

void Link::start() {
  copy_to_self();
  if (lockstep_) {
    device_.synchronize();
    const double ready = now_seconds();
    any_rank(job_, false);
    costs_.waiting_seconds += now_seconds() - ready;
  }
  const double begun = now_seconds();
  if (!collectives_) {
    start_through_host();
  } else if (!sends_.empty() || !receives_.empty()) {
    collectives_->start(sends_, receives_);
  }
  sends_.clear();
  receives_.clear();
  if (!lockstep_) return;
  finish();
  device_.synchronize();
  costs_.communication_seconds += now_seconds() - begun;
}

void Link::progress() {
  if (!collectives_) job_.progress();
}

void Link::finish() {
  if (collectives_) return collectives_->finish();
  wait_for_transfers(job_);
  for (; staged_in_use_ > 0; --staged_in_use_) {
    Staged& staged = staged_[staged_in_use_ - 1];
    if (staged.target) upload(device_, std::exchange(staged.target, {}), staged.bytes.data());
  }
}

void Link::abandon() noexcept {
  sends_.clear();
  receives_.clear();
  try {
    if (collectives_) collectives_->finish();
  } catch (const Error&) {
    // The card has failed, and runs nothing more.
  }
}

}  // namespace weft
