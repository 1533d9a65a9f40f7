// NCCL's calls on the simulator, and RCCL's, which are the same. They enforce what NCCL's guide and
// header say. A transfer holds its stream until the peer's counterpart has been reached too, so
// ranks that disagree on the order wait for ever, which breaks a rule.
#include <algorithm>
#include <cstring>
#include <set>

#include "weft/tests/backends/stand_in/simulator.h"

namespace weft::stand_in {
namespace {

enum NcclResult { kNcclSuccess, kNcclCardError, kNcclInvalidUsage = 5 };

struct UniqueId {
  std::array<char, 128> bytes;
};

struct Transfer {
  bool is_send = false;
  int peer = 0;
  u64 address = 0;
  u64 bytes = 0;
  bool is_captured = false;
};

/// A transfer that its stream has reached.
struct Reached {
  Transfer transfer;
  std::shared_ptr<u64> unfinished;  ///< Of its group.
};

/// The communicators that joined with one id.
struct Clique {
  std::map<int, int> cards;  ///< By rank.
  std::size_t size = 0;
  std::map<std::pair<int, int>, std::deque<Reached>> sends, receives;  ///< By sender and receiver.
};

struct Comm : Object {
  std::shared_ptr<Clique> clique;
  int rank = 0;
  bool is_aborted = false;
  std::set<std::pair<bool, int>> connected;
  std::shared_ptr<int> graphs = std::make_shared<int>();  ///< Each graph of its transfers holds it.
};

struct OpenGroup {
  int depth = 0;
  std::shared_ptr<Comm> comm;
  void* stream = nullptr;
  std::vector<Transfer> transfers;
};

thread_local OpenGroup open_group;
std::map<std::string, std::weak_ptr<Clique>> cliques;

int nccl_call(const char* name, FunctionRef<void()> call) {
  return simulator().attempt(name, call) == Outcome::success ? kNcclSuccess : kNcclCardError;
}

void copy_matched(Clique& clique, std::pair<int, int> ranks) {
  Simulator& gpus = simulator();
  if (clique.cards[ranks.first] == gpus.faulted_card ||
      clique.cards[ranks.second] == gpus.faulted_card)
    return;
  auto& sends = clique.sends[ranks];
  auto& receives = clique.receives[ranks];
  for (; !sends.empty() && !receives.empty(); sends.pop_front(), receives.pop_front()) {
    const Transfer& send = sends.front().transfer;
    const Transfer& receive = receives.front().transfer;
    --*sends.front().unfinished;
    --*receives.front().unfinished;
    rule(send.bytes == receive.bytes, "a receive must have the count of the send that it meets");
    rule(send.is_captured == receive.is_captured, "both ends are captured, or neither");
    for (const u64 address : {send.address, receive.address}) {
      rule(gpus.memory.bytes_from(address) >= send.bytes, "a buffer must outlive its transfer");
    }
    gpus.memory.copy(receive.address, send.address, send.bytes);
    gpus.counts.bytes_between_cards += send.bytes;
  }
}

void queue_group(OpenGroup group) {
  if (group.transfers.empty()) return;
  const auto stream = simulator().get<Stream>(group.stream);
  const std::shared_ptr<Comm>& comm = group.comm;
  for (Transfer& transfer : group.transfers) {
    transfer.is_captured = stream->capture.has_value();
    const bool is_new = comm->connected.emplace(transfer.is_send, transfer.peer).second;
    rule(!is_new || !transfer.is_captured, "the first transfer with a peer must not be captured");
  }
  if (stream->capture) {
    stream->capture->held.push_back(comm->graphs);
    ++simulator().counts.captured_exchanges;
  }
  const auto unfinished = std::make_shared<u64>();
  stream->add([comm, unfinished, transfers = group.transfers] {
    if (comm->is_aborted) return;
    *unfinished = transfers.size();
    for (const Transfer& transfer : transfers) {
      simulator().resolve(transfer.address, transfer.bytes);
      const auto ranks = transfer.is_send ? std::pair(comm->rank, transfer.peer)
                                          : std::pair(transfer.peer, comm->rank);
      Clique& clique = *comm->clique;
      (transfer.is_send ? clique.sends : clique.receives)[ranks].push_back({transfer, unfinished});
      copy_matched(clique, ranks);
    }
  });
  stream->add([] {}, [comm, unfinished] { return comm->is_aborted || *unfinished == 0; });
}

void add_transfer(bool is_send, const void* data, std::size_t count, int type, int peer,
                  void* handle, void* stream) {
  const auto comm = simulator().get<Comm>(handle);
  const Transfer transfer{is_send, peer, reinterpret_cast<u64>(data), count * sizeof(u32)};
  rule(type == 3, "Weft sends words");
  rule(comm->clique->cards.contains(peer), "a peer must be a rank");
  simulator().resolve(transfer.address, transfer.bytes);
  OpenGroup alone;
  OpenGroup& group = open_group.depth > 0 ? open_group : alone;
  rule(group.transfers.empty() || (group.comm == comm && group.stream == stream),
       "a group on several streams would make them wait for each other");
  group.comm = comm;
  group.stream = stream;
  group.transfers.push_back(transfer);
  queue_group(alone);
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(int result) {
  return result == kNcclInvalidUsage ? "invalid usage" : "unhandled cuda error";
}

int ncclGetVersion(int* version) {
  return nccl_call(__func__, [&] { *version = simulator().settings.nccl_version; });
}

int ncclGetUniqueId(UniqueId* id) {
  static u64 made = 0;
  return nccl_call(__func__, [&] {
    // Zeros in it, and a last byte that counts.
    *id = {};
    ++made;
    std::memcpy(&id->bytes[120], &made, sizeof made);
    id->bytes.back() = 1;
  });
}

int ncclCommInitRank(void** handle, int ranks, UniqueId id, int rank) {
  Simulator& gpus = simulator();
  bool shares_card = false;
  const int result = nccl_call(__func__, [&] {
    rule(id.bytes.back() == 1, "the id comes from ncclGetUniqueId");
    std::weak_ptr<Clique>& known = cliques[{id.bytes.begin(), id.bytes.end()}];
    const auto clique = known.expired() ? std::make_shared<Clique>() : known.lock();
    known = clique;
    if (clique->size == 0) clique->size = ranks;
    rule(clique->size == static_cast<std::size_t>(ranks) && rank >= 0 && rank < ranks &&
             clique->cards.emplace(rank, gpus.current_card()).second,
         "all ranks give one size, and each its own rank");
    gpus.block_until([&] { return clique->cards.size() == clique->size; });
    std::set<int> cards;
    for (const auto& [each, card] : clique->cards) shares_card |= !cards.insert(card).second;
    if (shares_card) return;
    const auto comm = std::make_shared<Comm>();
    comm->clique = clique;
    comm->rank = rank;
    *handle = gpus.create(comm);
  });
  return shares_card ? kNcclInvalidUsage : result;
}

int ncclCommDestroy(void* handle) {
  return nccl_call(__func__, [&] {
    rule(simulator().get<Comm>(handle)->graphs.use_count() == 1,
         "destroying a communicator hangs while a graph of its transfers lives");
    simulator().destroy<Comm>(handle);
  });
}

int ncclCommAbort(void* handle) {
  return nccl_call(__func__, [&] {
    const auto comm = simulator().get<Comm>(handle);
    comm->is_aborted = true;
    const auto is_own = [&](int rank) { return rank == comm->rank; };
    std::erase_if(comm->clique->sends, [&](const auto& each) { return is_own(each.first.first); });
    std::erase_if(comm->clique->receives,
                  [&](const auto& each) { return is_own(each.first.second); });
    simulator().block_until([&] { return comm->graphs.use_count() == 1; });
    simulator().destroy<Comm>(handle);
  });
}

int ncclCommGetAsyncError(void* handle, int* result) {
  return nccl_call(__func__, [&] {
    simulator().get<Comm>(handle);
    *result = kNcclSuccess;
  });
}

int ncclGroupStart() {
  ++open_group.depth;
  return kNcclSuccess;
}

int ncclGroupEnd() {
  return nccl_call(__func__, [&] {
    rule(open_group.depth > 0, "only a group that started can end");
    if (--open_group.depth == 0) queue_group(std::exchange(open_group, {}));
  });
}

int ncclSend(const void* data, std::size_t count, int type, int peer, void* comm, void* stream) {
  return nccl_call(__func__, [&] { add_transfer(true, data, count, type, peer, comm, stream); });
}

int ncclRecv(void* data, std::size_t count, int type, int peer, void* comm, void* stream) {
  return nccl_call(__func__, [&] { add_transfer(false, data, count, type, peer, comm, stream); });
}

}  // extern "C"

}  // namespace weft::stand_in
