#include "weft/models/distributed/thread_ranks.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "weft/support/fail.h"

namespace weft {

struct ThreadRanks::Shared {
  /// The number of a job or of a part of one, whether it is a transfer, the sender and the
  /// receiver.
  using Address = std::tuple<u64, bool, u32, u32>;

  void post(const Address& address, std::string bytes) {
    const std::scoped_lock lock(mutex);
    mail[address].push_back(std::move(bytes));
  }

  std::optional<std::string> take(const Address& address) {
    const std::scoped_lock lock(mutex);
    std::deque<std::string>& waiting = mail[address];
    if (waiting.empty()) {
      if (has_failed[std::get<2>(address)]) fail(ErrorCode::device, "another device has failed");
      return {};
    }
    std::string bytes = std::move(waiting.front());
    waiting.pop_front();
    return bytes;
  }

  /// From within a handler. The first error is the cause, but the first rank knows best what to
  /// tell a user who stopped the run.
  void note_failure(u32 rank, bool was_stopped) {
    const std::scoped_lock lock(mutex);
    has_failed[rank] = true;
    if (!error || (rank == 0 && was_stopped)) error = std::current_exception();
    for (std::function<void()>& stop : std::exchange(stops, {}))
      stopping.emplace_back(std::move(stop));
  }

  std::mutex mutex;
  std::map<Address, std::deque<std::string>> mail;
  std::vector<bool> has_failed;
  std::exception_ptr error;
  std::vector<std::function<void()>> stops;
  std::vector<std::jthread> stopping;
};

class ThreadRanks::Rank final : public Communicator {
 public:
  Rank(Shared& shared, u64 job, u32 rank, u32 size)
      : shared_(shared), job_(job), rank_(rank), size_(size) {}

  u32 rank() const override { return rank_; }
  u32 size() const override { return size_; }
  std::string library() const override { return "threads"; }

  void send_message(u32 to, std::string_view bytes) override {
    shared_.post({job_, false, rank_, to}, std::string(bytes));
  }

  std::optional<Message> poll_message(std::optional<u32> from) override {
    for (u32 peer = from.value_or(0); peer <= from.value_or(size_ - 1); ++peer) {
      if (auto bytes = shared_.take({job_, false, peer, rank_}))
        return Message{peer, std::move(*bytes)};
    }
    return {};
  }

  void start_send(u32 to, std::span<const std::byte> bytes) override {
    shared_.post({job_, true, rank_, to},
                 {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  void start_receive(u32 from, std::span<std::byte> room) override {
    receives_.push_back({from, room});
  }

  void start_sum(std::span<const float> values, std::span<float> sums) override {
    for (u32 peer = 0; peer < size_; ++peer) start_send(peer, std::as_bytes(values));
    for (u32 peer = 0; peer < size_; ++peer)
      receives_.push_back({peer, std::as_writable_bytes(sums), /*adds=*/peer > 0});
  }

  // In order, so that sums are.
  bool progress() override {
    for (; !receives_.empty(); receives_.pop_front()) {
      const auto [from, room, adds] = receives_.front();
      const std::optional<std::string> bytes = shared_.take({job_, true, from, rank_});
      if (!bytes) return false;
      require(bytes->size() <= room.size(), "a device sent {} bytes where {} were expected",
              bytes->size(), room.size());
      if (!adds) std::ranges::copy(std::as_bytes(std::span(*bytes)), room.begin());
      for (std::size_t at = 0; adds && at < room.size(); at += sizeof(float)) {
        float value = 0;
        std::memcpy(&value, bytes->data() + at, sizeof value);
        *reinterpret_cast<float*>(&room[at]) += value;
      }
    }
    return true;
  }

  std::unique_ptr<Communicator> first_ranks(u32 count) override {
    const u64 part = (job_ << 20) + ++parts_;
    return rank_ < count ? std::make_unique<Rank>(shared_, part, rank_, count) : nullptr;
  }

  void on_failure(const std::function<void()>& stop) override {
    const std::scoped_lock lock(shared_.mutex);
    shared_.stops.push_back(stop);
  }

  void finish() override {}

 private:
  struct Receive {
    u32 from = 0;
    std::span<std::byte> room;
    bool adds = false;
  };

  Shared& shared_;
  u64 job_;
  u32 rank_;
  u32 size_;
  u64 parts_ = 0;
  std::deque<Receive> receives_;
};

ThreadRanks::ThreadRanks(u32 count) : shared_(std::make_unique<Shared>()) {
  shared_->has_failed.resize(count);
  for (u32 rank = 0; rank < count; ++rank)
    ranks_.push_back(std::make_unique<Rank>(*shared_, 0, rank, count));
}

ThreadRanks::~ThreadRanks() = default;

void ThreadRanks::run(FunctionRef<void(Communicator&)> work) {
  const auto guarded = [&](u32 rank, FunctionRef<void()> action) {
    try {
      action();
    } catch (const Error& error) {
      shared_->note_failure(rank, error.code() == ErrorCode::cancelled);
    } catch (...) {
      shared_->note_failure(rank, false);
    }
  };
  const auto run_rank = [&](u32 rank) { guarded(rank, [&] { work(*ranks_[rank]); }); };
  std::vector<std::jthread> threads;
  for (u32 rank = 1; rank < ranks_.size(); ++rank)
    guarded(rank, [&] { threads.emplace_back(run_rank, rank); });
  run_rank(0);
  threads.clear();
  shared_->stopping.clear();
  if (shared_->error) std::rethrow_exception(std::exchange(shared_->error, nullptr));
}

}  // namespace weft
