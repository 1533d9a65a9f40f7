#include "weft/backends/gpu/transfers.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

#include "weft/backends/gpu/buffer.h"

namespace weft::gpu {
namespace {

constexpr std::string_view kLinking = "linking the cards";
constexpr std::string_view kExchanging = "exchanging with another card";

/// A stream beside the queue. The card must be current for each call.
class SideStream {
 public:
  explicit SideStream(const std::shared_ptr<Session>& session)
      : stream_(session, "making a stream", stream_create, kNonBlockingStream),
        event_(session, "making a stream", event_create, kUntimedEvent) {}

  Stream get() const { return stream_.get(); }
  void fork_from(Stream queue) const { order(queue, get()); }
  void join_into(Stream queue) const { order(get(), queue); }

 private:
  void order(Stream first, Stream then) const {
    check(event_record(event_.get(), first), "queueing a copy");
    check(stream_wait(then, event_.get(), 0), "queueing a copy");
  }

  Owned<Stream, stream_destroy> stream_;
  OwnedEvent event_;
};

class GpuDownload final : public Download {
 public:
  GpuDownload(const std::shared_ptr<Session>& session, u64 most_bytes)
      : session_(session),
        most_bytes_(most_bytes),
        pinned_(session, "preparing for downloads", pinned_allocate, most_bytes, 0U),
        bus_(session) {}

  ~GpuDownload() override {
    const auto scope = session_->enter();
    static_cast<void>(stream_synchronize(bus_.get()));
  }

  void start(const Tensor& source) override {
    const u64 bytes = source.size() * element_bytes(source.type());
    require(bytes <= most_bytes_, "a download of {} bytes has room for {}", bytes, most_bytes_);
    const auto scope = session_->enter();
    bus_.fork_from(session_->stream());
    check(copy_to_host(pinned_.get(), address_of(source.buffer(), source.byte_offset()), bytes,
                       bus_.get()),
          "downloading");
  }

  const u32* finish() override {
    const auto scope = session_->enter();
    check(session_->meter().blocked([&] { return stream_synchronize(bus_.get()); }), "downloading");
    return static_cast<const u32*>(pinned_.get());
  }

 private:
  std::shared_ptr<Session> session_;
  u64 most_bytes_;
  Owned<void*, pinned_free> pinned_;
  SideStream bus_;
};

class NcclCollectives final : public Collectives {
 public:
  NcclCollectives(const std::shared_ptr<Session>& session, GpuTransfers::Queue queue, Nccl nccl,
                  const Nccl::GroupId& id, u32 rank, u32 ranks)
      : session_(session),
        queue_(std::move(queue)),
        nccl_(std::move(nccl)),
        running_(session),
        captured_(session) {
    const auto scope = session_->enter();
    Nccl::Comm comm = nullptr;
    nccl_.check(nccl_.comm_init_rank(&comm, static_cast<int>(ranks), id, static_cast<int>(rank)),
                kLinking);
    comm_ = comm;
  }

  // After an error the other ranks may never come, and destroying would wait for them.
  ~NcclCollectives() override {
    if (aborting_.joinable()) aborting_.join();
    if (std::uncaught_exceptions() > 0) leave(nccl_.comm_abort);
    if (comm_ == nullptr) return;
    const auto scope = session_->enter();
    const bool is_sound = stream_synchronize(session_->stream()) == kSuccess;
    leave(is_sound ? nccl_.comm_destroy : nccl_.comm_abort);
  }

  void start(std::span<const PeerTransfer> sends, std::span<const PeerTransfer> receives) override {
    Stream queue = queue_();
    if (queue == nullptr) return;
    const auto scope = session_->enter();
    const std::scoped_lock lock(calling_);
    Nccl::Comm comm = live_comm();
    const SideStream& side = side_of(queue);
    side.fork_from(queue);
    has_started_ = true;
    // One group, since each transfer holds its stream until the peer's counterpart runs.
    nccl_.check(nccl_.group_start(), kExchanging);
    int result = 0;
    const auto add = [&](auto* call, std::span<const PeerTransfer> transfers) {
      for (const auto& [peer, words] : transfers) {
        if (result != 0) return;
        result = call(floats_of(words.buffer(), words.offset()), words.size(), Nccl::kUint32,
                      static_cast<int>(peer), comm, side.get());
      }
    };
    add(nccl_.send, sends);
    add(nccl_.receive, receives);
    const int ended = nccl_.group_end();
    check_or_abort(result != 0 ? result : ended);
  }

  void finish() override {
    Stream queue = queue_();
    if (queue == nullptr || !std::exchange(has_started_, false)) return;
    const auto scope = session_->enter();
    side_of(queue).join_into(queue);
  }

  void check() override {
    // After a kernel's fault, every call of the driver reports it.
    session_->free_bytes();
    const auto scope = session_->enter();
    const std::scoped_lock lock(calling_);
    int result = 0;
    nccl_.check(nccl_.comm_get_async_error(live_comm(), &result), kExchanging);
    check_or_abort(result);
  }

  // A call that does not return within this time is waiting for the rank that failed.
  void abort() override {
    std::unique_lock lock(calling_, std::chrono::system_clock::now() + std::chrono::seconds(5));
    Nccl::Comm comm = comm_.exchange(nullptr);
    if (lock) lock.unlock();
    const auto scope = session_->enter();
    if (comm != nullptr) nccl_.comm_abort(comm);
  }

 private:
  /// ROCm never again runs work on a stream whose capture failed.
  const SideStream& side_of(Stream queue) const {
    return queue == session_->stream() ? running_ : captured_;
  }

  Nccl::Comm live_comm() const {
    Nccl::Comm comm = comm_;
    if (comm == nullptr) fail(ErrorCode::device, "another card has failed");
    return comm;
  }

  /// The error's way up releases memory and graphs, which waits for transfers that may never end.
  void check_or_abort(int result) {
    if (result != 0 && !aborting_.joinable()) aborting_ = std::thread([this] { abort(); });
    nccl_.check(result, kExchanging);
  }

  void leave(int (*call)(Nccl::Comm)) {
    const auto scope = session_->enter();
    if (Nccl::Comm comm = comm_.exchange(nullptr)) call(comm);
  }

  std::shared_ptr<Session> session_;
  GpuTransfers::Queue queue_;
  Nccl nccl_;
  SideStream running_;
  SideStream captured_;
  bool has_started_ = false;
  std::timed_mutex calling_;
  std::atomic<Nccl::Comm> comm_ = nullptr;
  std::thread aborting_;
};

}  // namespace

std::unique_ptr<Download> GpuTransfers::make_download(u64 most_bytes) {
  return std::make_unique<GpuDownload>(session_, most_bytes);
}

std::string GpuTransfers::new_group_id() {
  const auto scope = session_->enter();
  Nccl::GroupId id{};
  nccl().check(nccl().get_unique_id(&id), kLinking);
  return {id.bytes.begin(), id.bytes.end()};
}

std::shared_ptr<Collectives> GpuTransfers::join(const std::string& group_id, u32 rank, u32 ranks) {
  Nccl::GroupId id{};
  group_id.copy(id.bytes.data(), id.bytes.size());
  return std::make_shared<NcclCollectives>(session_, queue_, nccl(), id, rank, ranks);
}

}  // namespace weft::gpu
