#include "weft/models/snapshot.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "weft/runtime/fail.h"

namespace weft {

Snapshot::Snapshot(u64 elements, const std::string& directory)
    : size_(elements), directory_(directory) {
  constexpr u64 kMostInMemory = u64{2} << 20;
  if (elements <= kMostInMemory) {
    memory_.resize(elements);
    return;
  }
  if (directory_.empty()) {
    const char* const temporary = std::getenv("TMPDIR");
    directory_ = temporary != nullptr && *temporary != 0 ? temporary : "/tmp";
  }
  std::string path = directory_ + "/.weft-best-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor >= 0) {
    unlink(path.c_str());
    file_ = {fdopen(descriptor, "w+b"), std::fclose};
  }
  if (!file_)
    fail(ErrorCode::io, "cannot keep the best weights in {}: {}", directory_, std::strerror(errno));
}

void Snapshot::read(u64 first, std::span<float> values) const {
  if (!file_) {
    std::copy_n(memory_.begin() + first, values.size(), values.begin());
  } else if (fseeko(file_.get(), first * sizeof(float), SEEK_SET) != 0 ||
             std::fread(values.data(), sizeof(float), values.size(), file_.get()) !=
                 values.size()) {
    fail(ErrorCode::io, "cannot read the best weights back from {}: {}", directory_,
         std::strerror(errno));
  }
}

void Snapshot::write(u64 first, std::span<const float> values) {
  if (!file_) {
    std::ranges::copy(values, memory_.begin() + first);
  } else if (fseeko(file_.get(), first * sizeof(float), SEEK_SET) != 0 ||
             std::fwrite(values.data(), sizeof(float), values.size(), file_.get()) !=
                 values.size() ||
             std::fflush(file_.get()) != 0) {
    fail(ErrorCode::io, "cannot keep the best weights ({}) in {}: {}",
         format_bytes(size_ * sizeof(float)), directory_, std::strerror(errno));
  }
}

void Snapshot::take(Device& device, const std::vector<NamedMatrix>& matrices) {
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64, float* host) {
      download(device, piece, host);
      write(std::exchange(done, done + piece.size()), {host, piece.size()});
    });
  }
}

void Snapshot::restore(Device& device, const std::vector<NamedMatrix>& matrices) const {
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64, float* host) {
      read(std::exchange(done, done + piece.size()), {host, piece.size()});
      upload(device, piece, host);
    });
  }
}

}  // namespace weft
