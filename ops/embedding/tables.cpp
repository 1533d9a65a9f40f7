#include "weft/ops/embedding/tables.h"

#include "weft/support/fail.h"

namespace weft {
namespace {

// Each part starts on a cache line, so rows of 16 floats never straddle one.
constexpr u64 kPartAlignment = 16;

}  // namespace

Tables::Tables(Device& device, std::vector<TableShape> shapes, u64 max_buffer_bytes)
    : shapes_(std::move(shapes)) {
  u64 limit = device.info().max_buffer_bytes;
  if (max_buffer_bytes > 0) limit = std::min(limit, max_buffer_bytes);
  const u64 capacity = limit / Tensor::kElementBytes / kPartAlignment * kPartAlignment;

  std::vector<u64> part_rows;
  u32 shard = 0;
  u64 used = 0;
  for (u32 table = 0; table < shapes_.size(); ++table) {
    const auto [rows, width, frozen] = shapes_[table];
    require(rows > 0 && width > 0 && width <= capacity,
            "tables: table {} of {}x{} is empty, or its rows exceed a buffer of {}", table, rows,
            width, format_bytes(limit));
    for (u64 row = 0; row < rows; row += part_rows.back()) {
      if (capacity - used < width) {
        ++shard;
        used = 0;
      }
      part_rows.push_back(std::min(rows - row, (capacity - used) / width));
      parts_.push_back({table, shard, row, {}});
      used += round_up(part_rows.back() * width, kPartAlignment);
    }
  }
  allocate(device, part_rows);
}

Tables Tables::zeros_like(Device& device, bool one_for_each_row) const {
  return like(device, one_for_each_row, /*with_frozen=*/true);
}

Tables Tables::state_like(Device& device, bool one_for_each_row) const {
  return like(device, one_for_each_row, /*with_frozen=*/false);
}

Tables Tables::like(Device& device, bool one_for_each_row, bool with_frozen) const {
  Tables other;
  other.shapes_ = shapes_;
  other.parts_ = parts_;
  if (one_for_each_row) {
    for (TableShape& shape : other.shapes_) shape.width = 1;
  }
  std::vector<u64> part_rows;
  part_rows.reserve(parts_.size());
  for (const Part& part : parts_)
    part_rows.push_back(with_frozen || !shapes_[part.table].frozen ? part.values.rows() : 0);
  other.allocate(device, part_rows);
  return other;
}

void Tables::allocate(Device& device, const std::vector<u64>& part_rows) {
  if (parts_.empty()) return;
  std::vector<u64> sizes(parts_.back().shard + 1);
  std::vector<u64> offsets(parts_.size());
  // Frozen tables lie last, so that the others have the same places in state that lacks them.
  for (const bool frozen : {false, true}) {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const TableShape& shape = shapes_[parts_[i].table];
      if (shape.frozen != frozen) continue;
      offsets[i] = sizes[parts_[i].shard];
      sizes[parts_[i].shard] += round_up(part_rows[i] * shape.width, kPartAlignment);
    }
  }
  for (const u64 size : sizes) shards_.push_back(zeros(device, 1, size));
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    part.values = shards_[part.shard].view(offsets[i], part_rows[i], shapes_[part.table].width);
  }
}

void Tables::visit_rows(u32 table, u64 first_row, u64 elements,
                        FunctionRef<void(const Tensor&, u64)> visit) const {
  require(table < shapes_.size(), "tables: there is no table {} among {}", table, shapes_.size());
  const auto [rows, width, frozen] = shapes_[table];
  require(elements % width == 0 && first_row <= rows && elements / width <= rows - first_row,
          "tables: {} elements from row {} are not whole rows of table {}, which is {}x{}",
          elements, first_row, table, rows, width);
  for (const Part& part : parts_) {
    if (part.table != table) continue;
    const u64 begin = std::max(first_row, part.first_row);
    const u64 end = std::min(first_row + elements / width, part.first_row + part.values.rows());
    if (begin >= end) continue;
    visit(part.values.slice_rows(begin - part.first_row, end - begin), (begin - first_row) * width);
  }
}

void Tables::read(Device& device, u32 table, u64 first_row, std::span<float> values) const {
  visit_rows(table, first_row, values.size(),
             [&](const Tensor& rows, u64 first) { download(device, rows, &values[first]); });
}

void Tables::write(Device& device, u32 table, u64 first_row, std::span<const float> values) const {
  visit_rows(table, first_row, values.size(),
             [&](const Tensor& rows, u64 first) { upload(device, rows, &values[first]); });
}

}  // namespace weft
