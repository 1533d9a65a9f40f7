#include "weft/models/training/snapshot.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft {

Snapshot::Snapshot(Device& device, u64 elements, const std::string& directory)
    : device_(device), size_(elements) {
  constexpr u64 kMostInMemory = u64{2} << 20;
  const u64 bytes = elements * Tensor::kElementBytes;
  if (device.info().takes_gpu_forms() &&
      bytes <= std::min(device.info().max_buffer_bytes, device.status().free_bytes / 2)) {
    on_device_ = make_tensor(device, 1, elements);
  } else if (elements <= kMostInMemory) {
    memory_.resize(elements);
  } else {
    file_.emplace(File::temporary(directory));
  }
}

void Snapshot::read(u64 first, std::span<float> values) const {
  if (on_device_) {
    download(device_, on_device_.view(first, 1, values.size()), values.data());
  } else if (!file_) {
    std::copy_n(memory_.begin() + first, values.size(), values.begin());
  } else if (file_->read(values.data(), values.size_bytes(), first * sizeof(float)) !=
             values.size_bytes()) {
    fail(ErrorCode::io, "cannot read the best weights back from {}", file_->name());
  }
}

void Snapshot::write(u64 first, std::span<const float> values) {
  if (on_device_) {
    upload(device_, on_device_.view(first, 1, values.size()), values.data());
  } else if (file_) {
    file_->write(values.data(), values.size_bytes(), first * sizeof(float));
  } else {
    std::ranges::copy(values, memory_.begin() + first);
  }
}

void Snapshot::for_parts(const std::vector<NamedMatrix>& matrices,
                         FunctionRef<void(const Tensor&, const Tensor&)> visit) const {
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    for (const Tensor& part : matrix.parts)
      visit(part, on_device_.view(std::exchange(done, done + part.size()), 1, part.size()));
  }
}

void Snapshot::take(const std::vector<NamedMatrix>& matrices) {
  if (on_device_) {
    return for_parts(matrices,
                     [&](const Tensor& part, const Tensor& kept) { copy(device_, part, kept); });
  }
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64, float* host) {
      download(device_, piece, host);
      write(std::exchange(done, done + piece.size()), {host, piece.size()});
    });
  }
}

void Snapshot::restore(const std::vector<NamedMatrix>& matrices) const {
  if (on_device_) {
    return for_parts(matrices,
                     [&](const Tensor& part, const Tensor& kept) { copy(device_, kept, part); });
  }
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64, float* host) {
      read(std::exchange(done, done + piece.size()), {host, piece.size()});
      upload(device_, piece, host);
    });
  }
}

}  // namespace weft
