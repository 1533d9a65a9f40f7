#include "weft/models/training/snapshot.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft {

Snapshot::Snapshot(u64 elements, const std::string& directory) : size_(elements) {
  constexpr u64 kMostInMemory = u64{2} << 20;
  if (elements <= kMostInMemory) {
    memory_.resize(elements);
  } else {
    file_.emplace(File::temporary(directory));
  }
}

void Snapshot::read(u64 first, std::span<float> values) const {
  if (!file_) {
    std::copy_n(memory_.begin() + first, values.size(), values.begin());
  } else if (file_->read(values.data(), values.size_bytes(), first * sizeof(float)) !=
             values.size_bytes()) {
    fail(ErrorCode::io, "cannot read the best weights back from {}", file_->name());
  }
}

void Snapshot::write(u64 first, std::span<const float> values) {
  if (file_) {
    file_->write(values.data(), values.size_bytes(), first * sizeof(float));
  } else {
    std::ranges::copy(values, memory_.begin() + first);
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
