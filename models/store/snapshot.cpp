#include "weft/models/store/snapshot.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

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

/// Both are all of a network's weights. Where they lie alike, a buffer of them is one copy.
void copy_matrices(Device& device, const std::vector<NamedMatrix>& sources,
                   const std::vector<NamedMatrix>& targets) {
  std::set<const Buffer*> copied;
  for (std::size_t matrix = 0; matrix < sources.size(); ++matrix) {
    for (std::size_t part = 0; part < sources[matrix].parts.size(); ++part) {
      const Tensor& source = sources[matrix].parts[part];
      const Tensor& target = targets.at(matrix).parts.at(part);
      const u64 bytes = source.buffer().bytes();
      if (source.byte_offset() != target.byte_offset() || bytes != target.buffer().bytes()) {
        copy(device, source, target);
      } else if (copied.insert(&source.buffer()).second) {
        device.copy(source.buffer(), 0, target.buffer(), 0, bytes);
      }
    }
  }
}

}  // namespace

Snapshot::Snapshot(Device& device, const Network& network, const std::string& directory)
    : device_(device), size_(network.weight_count()) {
  constexpr u64 kMostInMemory = u64{2} << 20;
  if (device.info().takes_gpu_forms() && !network.table_host() &&
      network.weight_bytes() <=
          std::min(device.info().max_buffer_bytes, device.status().free_bytes / 2)) {
    on_device_ = Weights(device, network).matrices(network);
    return;
  }
  if (size_ > kMostInMemory) {
    if (std::optional<File> file = file_with_room(directory, size_ * sizeof(float)))
      file_.emplace(std::move(*file));
  }
  if (!file_) memory_.resize(size_);
}

template <class Float, class Visit>
void Snapshot::for_kept(u64 first, std::span<Float> values, const Visit& visit) const {
  for (const NamedMatrix& matrix : on_device_) {
    const u64 skipped = std::min(first, matrix.held_elements());
    const u64 count = std::min<u64>(values.size(), matrix.held_elements() - skipped);
    visit(matrix, skipped, values.first(count));
    first -= skipped;
    values = values.subspan(count);
  }
}

void Snapshot::read(u64 first, std::span<float> values) const {
  if (!on_device_.empty()) {
    for_kept(first, values,
             [&](const NamedMatrix& matrix, auto... run) { matrix.read(device_, run...); });
  } else if (!file_) {
    std::copy_n(memory_.begin() + first, values.size(), values.begin());
  } else if (file_->read(values.data(), values.size_bytes(), first * sizeof(float)) !=
             values.size_bytes()) {
    fail(ErrorCode::io, "cannot read the best weights back from {}", file_->name());
  }
}

void Snapshot::write(u64 first, std::span<const float> values) {
  if (!on_device_.empty()) {
    for_kept(first, values,
             [&](const NamedMatrix& matrix, auto... run) { matrix.write(device_, run...); });
  } else if (file_) {
    file_->write(values.data(), values.size_bytes(), first * sizeof(float));
  } else {
    std::ranges::copy(values, memory_.begin() + first);
  }
}

void Snapshot::take(const std::vector<NamedMatrix>& matrices) {
  if (!on_device_.empty()) return copy_matrices(device_, matrices, on_device_);
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
      matrix.read(device_, first, {host, piece.size()});
      write(std::exchange(done, done + piece.size()), {host, piece.size()});
    });
  }
}

void Snapshot::restore(const std::vector<NamedMatrix>& matrices) const {
  if (!on_device_.empty()) return copy_matrices(device_, on_device_, matrices);
  u64 done = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
      read(std::exchange(done, done + piece.size()), {host, piece.size()});
      matrix.write(device_, first, {host, piece.size()});
    });
  }
}

}  // namespace weft
