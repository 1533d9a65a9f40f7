#include "weft/models/training/snapshot.h"

#include <fcntl.h>

#include <algorithm>

#include "weft/support/fail.h"

namespace weft {
namespace {

/// The room is taken now, so that a disk which fills up cannot end the run.
std::optional<File> file_with_room(const std::string& directory, u64 bytes) {
  try {
    File file = File::temporary(directory);
    if (::posix_fallocate(file.descriptor(), 0, static_cast<off_t>(bytes)) == 0) return file;
  } catch (const Error&) {
    // The folder has gone, or cannot be written.
  }
  return {};
}

}  // namespace

Snapshot::Snapshot(Device& device, u64 elements, const std::string& directory)
    : device_(device), size_(elements) {
  constexpr u64 kMostInMemory = u64{2} << 20;
  const u64 bytes = elements * Tensor::kElementBytes;
  if (device.info().takes_gpu_forms() &&
      bytes <= std::min(device.info().max_buffer_bytes, device.status().free_bytes / 2)) {
    on_device_ = make_tensor(device, 1, elements);
    return;
  }
  if (elements > kMostInMemory) {
    if (std::optional<File> file = file_with_room(directory, bytes))
      file_.emplace(std::move(*file));
  }
  if (!file_) memory_.resize(elements);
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
