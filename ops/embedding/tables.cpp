#include "weft/ops/embedding/tables.h"

#include <algorithm>

#include "weft/ops/embedding/row_codec.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

// Each part starts on a cache line, so rows of 16 floats never straddle one.
constexpr u64 kPartAlignmentBytes = 64;

/// The int8 elements that the scales of so many rows take up, after their values.
u64 room_for_scales(ElementType type, u64 rows) {
  return round_up(rows * scale_bytes(type), kPartAlignmentBytes);
}

}  // namespace

Tables::Tables(Device& device, std::vector<TableShape> shapes, u64 max_buffer_bytes)
    : Tables(device, std::move(shapes), ElementType::fp32, max_buffer_bytes) {}

Tables::Tables(Device& device, std::vector<TableShape> shapes, ElementType type,
               u64 max_buffer_bytes)
    : shapes_(std::move(shapes)),
      type_(type),
      alignment_(kPartAlignmentBytes / element_bytes(type)) {
  u64 limit = device.info().max_buffer_bytes;
  if (max_buffer_bytes > 0) limit = std::min(limit, max_buffer_bytes);
  // Tables that can be trained are cut so that their fp32 state fits the same shards.
  const bool scaled = type == ElementType::int8;
  const u64 capacity = (scaled ? limit : limit / Tensor::kElementBytes) / alignment_ * alignment_;
  const u64 padding = scaled ? alignment_ : 0;

  std::vector<u64> part_rows;
  u32 shard = 0;
  u64 used = 0;
  for (u32 table = 0; table < shapes_.size(); ++table) {
    const auto [rows, width, frozen] = shapes_[table];
    const u64 row_size = width + scale_bytes(type);
    require(rows > 0 && width > 0 && row_size + padding <= capacity,
            "tables: table {} of {}x{} is empty, or its rows exceed a buffer of {}", table, rows,
            width, format_bytes(limit));
    for (u64 row = 0; row < rows; row += part_rows.back()) {
      if (capacity - used < row_size + padding) {
        ++shard;
        used = 0;
      }
      part_rows.push_back(std::min(rows - row, (capacity - used - padding) / row_size));
      parts_.push_back({table, shard, row, {}});
      used +=
          round_up(part_rows.back() * width, alignment_) + room_for_scales(type, part_rows.back());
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
  require(type_ != ElementType::int8, "tables: int8 tables are for predicting, and have no state");
  Tables other;
  other.shapes_ = shapes_;
  other.parts_ = parts_;
  if (one_for_each_row) {
    for (TableShape& shape : other.shapes_) shape.width = 1;
  } else {
    // Kernels find an element and its state by one index.
    other.alignment_ = alignment_;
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
      sizes[parts_[i].shard] +=
          round_up(part_rows[i] * shape.width, alignment_) + room_for_scales(type_, part_rows[i]);
    }
  }
  for (const u64 size : sizes)
    shards_.push_back(
        zeros(device, 1, size * element_bytes(type_) / Tensor::kElementBytes).as(type_));
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    part.values = shards_[part.shard].view(offsets[i], part_rows[i], shapes_[part.table].width);
    if (type_ != ElementType::int8) continue;
    const u64 first = offsets[i] + round_up(part.values.size(), alignment_);
    part.scales =
        shards_[part.shard].as(ElementType::fp32).view(first / sizeof(float), part_rows[i], 1);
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

Tensor Tables::scales_of(const Tensor& rows) const {
  for (const Part& part : parts_) {
    const u64 skipped = rows.offset() - part.values.offset();
    if (part.scales && &part.values.buffer() == &rows.buffer() && skipped < part.values.size())
      return part.scales.slice_rows(skipped / rows.columns(), rows.rows());
  }
  return {};
}

void Tables::read(Device& device, u32 table, u64 first_row, std::span<float> values) const {
  visit_rows(table, first_row, values.size(), [&](const Tensor& rows, u64 first) {
    read_rows(device, rows, scales_of(rows), 0, values.subspan(first, rows.size()));
  });
}

void Tables::write(Device& device, u32 table, u64 first_row, std::span<const float> values) const {
  visit_rows(table, first_row, values.size(), [&](const Tensor& rows, u64 first) {
    if (!write_rows(device, rows, scales_of(rows), 0, values.subspan(first, rows.size())))
      refuse_range(std::to_string(table), type_);
  });
}

}  // namespace weft
