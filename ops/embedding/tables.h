#pragma once

#include <span>
#include <vector>

#include "weft/runtime/device.h"

namespace weft {

struct TableShape {
  u64 rows = 0;
  u32 width = 0;
  bool frozen = false;  ///< Updates leave it as it is.
};

/// Embedding tables, packed into as few buffers as the device allows. A table larger than one
/// buffer spans several. Copies share the memory. An int8 row stands for its integers times its
/// scale, and cannot be trained.
class WEFT_API Tables {
 public:
  /// A run of one table's rows.
  struct Part {
    u32 table = 0;
    u32 shard = 0;
    u64 first_row = 0;
    Tensor values;  ///< A contiguous view into the shard.
    Tensor scales;  ///< With int8, a float for each row.
  };

  Tables() = default;
  /// Zero-filled. `max_buffer_bytes` lowers the device's own limit if it is not 0.
  Tables(Device& device, std::vector<TableShape> shapes, u64 max_buffer_bytes = 0);
  Tables(Device& device, std::vector<TableShape> shapes, ElementType type,
         u64 max_buffer_bytes = 0);
  /// Tables that are in memory already: for each shape, one whole buffer as a row. On a device that
  /// computes in host memory they may be int8, with `scales` of the same form.
  Tables(std::vector<TableShape> shapes, std::vector<Tensor> buffers,
         const std::vector<Tensor>& scales = {})
      : shapes_(std::move(shapes)), shards_(std::move(buffers)) {
    for (u32 i = 0; i < shapes_.size(); ++i) {
      const u64 rows = shapes_[i].rows;
      type_ = shards_.at(i).type();
      parts_.push_back({i, i, 0, shards_[i].view(0, rows, shapes_[i].width),
                        type_ == ElementType::int8 ? scales.at(i).view(0, rows, 1) : Tensor()});
    }
  }

  /// Zero-filled fp32 tables cut into the same parts, with the same widths or one element for each
  /// row.
  Tables zeros_like(Device& device, bool one_for_each_row = false) const;
  /// The same for an optimizer's state, which frozen tables need none of: their parts have no rows.
  Tables state_like(Device& device, bool one_for_each_row = false) const;

  ElementType type() const { return type_; }
  const std::vector<TableShape>& shapes() const { return shapes_; }
  /// Each is one whole buffer, as a row. It holds at most one part of each table.
  const std::vector<Tensor>& shards() const { return shards_; }
  /// In order of table, then row.
  const std::vector<Part>& parts() const { return parts_; }

  /// Whole rows from `first_row` on, as many as `values` holds. Writing rounds to the nearest that
  /// the type holds, and throws if a value is out of its range.
  void read(Device& device, u32 table, u64 first_row, std::span<float> values) const;
  void write(Device& device, u32 table, u64 first_row, std::span<const float> values) const;

 private:
  [[gnu::visibility("hidden")]] Tables like(Device& device, bool one_for_each_row,
                                            bool with_frozen) const;
  void allocate(Device& device, const std::vector<u64>& part_rows);
  void visit_rows(u32 table, u64 first_row, u64 elements,
                  FunctionRef<void(const Tensor& rows, u64 first_element)> visit) const;
  [[gnu::visibility("hidden")]] Tensor scales_of(const Tensor& rows) const;

  std::vector<TableShape> shapes_;
  std::vector<Tensor> shards_;
  std::vector<Part> parts_;
  ElementType type_ = ElementType::fp32;
  u64 alignment_ = 16;  ///< Parts start on a multiple of so many elements.
};

}  // namespace weft
