#include <mpi.h>

#include <array>
#include <limits>
#include <thread>
#include <vector>

#include "weft/runtime/communicator.h"
#include "weft/support/fail.h"

namespace weft::mpi {
namespace {

constexpr int kMessageTag = 1;
constexpr int kTransferTag = 2;
/// MPI counts in 32 bits, so a message goes in pieces of this size. A shorter one ends it.
constexpr std::size_t kPieceBytes = std::size_t{32} << 20;

void check(int status, std::string_view action) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail(ErrorCode::io, "mpi: {}: {}", action, text.data());
}

int counted(std::size_t size) {
  require(size <= std::size_t{std::numeric_limits<int>::max()},
          "mpi: a transfer of {} items is more than MPI can count; lower the batch size", size);
  return static_cast<int>(size);
}

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm ranks) : ranks_(ranks) {
    check(MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN), "joining");
    check(MPI_Comm_rank(ranks_, &rank_), "joining");
    check(MPI_Comm_size(ranks_, &size_), "joining");
  }

  u32 rank() const override { return rank_; }
  u32 size() const override { return size_; }

  std::string library() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    check(MPI_Get_library_version(text.data(), &length), "asking for its version");
    const std::string version = text.data();
    return version.substr(0, version.find_first_of(",\n"));
  }

  void send_message(u32 to, std::string_view bytes) override {
    for (std::size_t sent = 0; sent <= bytes.size(); sent += kPieceBytes) {
      const std::string_view piece = bytes.substr(sent, kPieceBytes);
      MPI_Request request = MPI_REQUEST_NULL;
      check(MPI_Isend(piece.data(), counted(piece.size()), MPI_BYTE, static_cast<int>(to),
                      kMessageTag, ranks_, &request),
            "sending");
      // MPI's own wait would keep the core from a rank that shares it.
      for (int done = 0; done == 0; std::this_thread::yield())
        check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "sending");
    }
  }

  std::optional<Message> poll_message(std::optional<u32> from) override {
    Message message;
    std::optional<std::size_t> piece =
        receive_piece(from ? static_cast<int>(*from) : MPI_ANY_SOURCE, message);
    if (!piece) return {};
    while (!piece || *piece == kPieceBytes) {
      std::this_thread::yield();
      piece = receive_piece(static_cast<int>(message.from), message);
    }
    return message;
  }

  void start_send(u32 to, std::span<const std::byte> bytes) override {
    check(MPI_Isend(bytes.data(), counted(bytes.size()), MPI_BYTE, static_cast<int>(to),
                    kTransferTag, ranks_, new_request()),
          "sending");
  }

  void start_receive(u32 from, std::span<std::byte> room) override {
    check(MPI_Irecv(room.data(), counted(room.size()), MPI_BYTE, static_cast<int>(from),
                    kTransferTag, ranks_, new_request()),
          "receiving");
  }

  void start_sum(std::span<const float> values, std::span<float> sums) override {
    require(values.size() == sums.size(), "mpi: {} values have {} sums", values.size(),
            sums.size());
    check(MPI_Iallreduce(values.data(), sums.data(), counted(values.size()), MPI_FLOAT, MPI_SUM,
                         ranks_, new_request()),
          "summing");
  }

  bool progress() override {
    int done = 0;
    check(MPI_Testall(counted(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE),
          "exchanging with the other ranks");
    if (done != 0) requests_.clear();
    return done != 0;
  }

  std::unique_ptr<Communicator> first_ranks(u32 count) override {
    MPI_Comm part = MPI_COMM_NULL;
    check(MPI_Comm_split(ranks_, rank() < count ? 0 : MPI_UNDEFINED, rank_, &part),
          "splitting the job");
    return part == MPI_COMM_NULL ? nullptr : std::make_unique<MpiCommunicator>(part);
  }

  void finish() override {
    check(ranks_ == MPI_COMM_WORLD ? MPI_Finalize() : MPI_Comm_free(&ranks_), "leaving the job");
  }

 private:
  /// Adds a piece to the message, if one has arrived, and returns its size.
  std::optional<std::size_t> receive_piece(int from, Message& message) {
    int arrived = 0;
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status{};
    check(MPI_Improbe(from, kMessageTag, ranks_, &arrived, &handle, &status), "receiving");
    if (arrived == 0) return {};
    int size = 0;
    check(MPI_Get_count(&status, MPI_BYTE, &size), "receiving");
    const std::size_t start = message.bytes.size();
    message.from = status.MPI_SOURCE;
    message.bytes.resize(start + size);
    check(MPI_Mrecv(message.bytes.data() + start, size, MPI_BYTE, &handle, MPI_STATUS_IGNORE),
          "receiving");
    return size;
  }

  MPI_Request* new_request() { return &requests_.emplace_back(MPI_REQUEST_NULL); }

  MPI_Comm ranks_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> requests_;
};

MPI_Comm join_world() {
  int threading = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading), "starting");
  return MPI_COMM_WORLD;
}

}  // namespace
}  // namespace weft::mpi

weft::Communicator* weft_plugin_communicator() {
  static weft::mpi::MpiCommunicator world(weft::mpi::join_world());
  return &world;
}
