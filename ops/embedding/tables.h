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
/// buffer spans several. Copies share the memory.
class WEFT_API Tables {
 public:
  /// A run of one table's rows.
  struct Part {
    u32 table = 0;
    u32 shard = 0;
    u64 first_row = 0;
    Tensor values;  ///< A contiguous view into the shard.
  };

  Tables() = default;
  /// Zero-filled. `max_buffer_bytes` lowers the device's own limit if it is not 0.
  Tables(Device& device, std::vector<TableShape> shapes, u64 max_buffer_bytes = 0);
  /// Tables that are in memory already: for each shape, one whole buffer as a row.
  Tables(std::vector<TableShape> shapes, std::vector<Tensor> buffers)
      : shapes_(std::move(shapes)), shards_(std::move(buffers)) {
    for (u32 i = 0; i < shapes_.size(); ++i)
      parts_.push_back({i, i, 0, shards_.at(i).view(0, shapes_[i].rows, shapes_[i].width)});
  }

  /// Zero-filled tables cut into the same parts, with the same widths or one element for each row.
  Tables zeros_like(Device& device, bool one_for_each_row = false) const;
  /// The same for an optimizer's state, which frozen tables need none of: their parts have no rows.
  Tables state_like(Device& device, bool one_for_each_row = false) const;

  const std::vector<TableShape>& shapes() const { return shapes_; }
  /// Each is one whole buffer, as a row. It holds at most one part of each table.
  const std::vector<Tensor>& shards() const { return shards_; }
  /// In order of table, then row.
  const std::vector<Part>& parts() const { return parts_; }

  /// Whole rows from `first_row` on, as many as `values` holds.
  void read(Device& device, u32 table, u64 first_row, std::span<float> values) const;
  void write(Device& device, u32 table, u64 first_row, std::span<const float> values) const;

 private:
  [[gnu::visibility("hidden")]] Tables like(Device& device, bool one_for_each_row,
                                            bool with_frozen) const;
  void allocate(Device& device, const std::vector<u64>& part_rows);
  void visit_rows(u32 table, u64 first_row, u64 elements,
                  FunctionRef<void(const Tensor& rows, u64 first_element)> visit) const;

  std::vector<TableShape> shapes_;
  std::vector<Tensor> shards_;
  std::vector<Part> parts_;
};

}  // namespace weft
