#pragma once

#include <span>
#include <string>
#include <vector>

#include "weft/models/network.h"

namespace weft {

class ProcessGroup;

/// Fills `values` from element `first` on.
using ReadFloats = FunctionRef<void(u64 first, std::span<float> values)>;
using TakeFloats = FunctionRef<void(std::span<const float> values)>;

/// A matrix as files know it. A table may lie in several buffers.
struct WEFT_API NamedMatrix {
  std::string name;
  u64 rows = 0;
  u64 columns = 0;
  std::vector<Tensor> parts;  ///< Contiguous runs of rows, in order.
  /// Set if the parts hold only this process's share of the rows.
  const RowSharing* sharing = nullptr;
  std::vector<Tensor> scales;  ///< Of each part's rows, if they are int8.

  ElementType type() const { return parts.empty() ? ElementType::fp32 : parts.front().type(); }
  /// What files keep: itself or, if it has scales, its bare integers and then the scales.
  std::vector<NamedMatrix> as_stored() const;
  static std::string scale_name(const std::string& name) { return "scale." + name; }

  u64 held_elements() const;
  /// Copies held elements to the host, as the floats that they stand for.
  void read(Device& device, u64 first, std::span<float> values) const;
  /// The way back, to the nearest that its type holds; rows with scales are written whole. A value
  /// out of range is an error that names the matrix.
  void write(Device& device, u64 first, std::span<const float> values) const;
  /// Fills held elements, from `first` on, from those of the whole matrix.
  void pick_held(u64 first, std::span<float> values, ReadFloats read_whole) const;
  /// Lets `change` rewrite each held row, which it knows by its number in the whole matrix.
  void change_rows(Device& device,
                   FunctionRef<void(u64 row, std::span<float> values)> change) const;
  /// Hands over the whole matrix in pieces. Of processes that share it, all call this and the first
  /// gets the pieces.
  void stream_whole(ReadFloats read_held, TakeFloats take) const;

  /// Visits the held elements in order, a few megabytes at a time, so that no copy of them is made.
  /// `host` has room for the piece as floats. Rows with scales are not cut.
  void for_pieces(FunctionRef<void(const Tensor& piece, u64 first, float* host)> visit) const;
};

/// How a process's tables are a share of a whole network's: its row r is row first + r · stride of
/// the whole table, or padding if that has no such row.
class RowSharing {
 public:
  /// The `first` of a process that holds only padding.
  static constexpr u64 kNoRows = u64{1} << 32;

  RowSharing(ProcessGroup& processes, Network network, u64 first_row, u64 row_stride,
             u64 most_copied)
      : group(processes),
        whole(std::move(network)),
        first(first_row),
        stride(row_stride),
        most_copied_rows(most_copied) {}
  virtual ~RowSharing() = default;

  /// Every process has all the rows of a small table.
  bool has_whole(u32 table) const {
    return whole.input().ids.table_rows[table] <= most_copied_rows;
  }
  /// This, unless that table is whole.
  const RowSharing* of_table(u32 table) const { return has_whole(table) ? nullptr : this; }
  /// See NamedMatrix::stream_whole.
  virtual void collect(const NamedMatrix& matrix, ReadFloats read_held, TakeFloats take) const = 0;

  ProcessGroup& group;
  Network whole;
  u64 first;
  u64 stride;
  u64 most_copied_rows;
};

/// The network that `held` is a share of, or else itself.
inline const Network& whole_network(const Network& held) {
  return held.sharing() != nullptr ? held.sharing()->whole : held;
}

/// A network's weights on a device. Copies share the memory.
struct WEFT_API Weights {
  Weights() = default;
  /// Zero-filled.
  Weights(Device& device, const Network& network);

  Tensor dense;  ///< Every parameter, so that one launch updates them all.
  std::vector<Tables> tables;

  /// Draws the starting weights, which are the same on every backend.
  void initialize(Device& device, const Network& network, u64 seed) const;

  /// A safetensors file, for a network of your own, which only your code can describe again.
  void save(Device& device, const Network& network, const std::string& path) const;
  static Weights load(Device& device, const Network& network, const std::string& path);

  /// A copy for `other`, which is `network` but for the type of its tables. It lies on
  /// `target`, or else on the same device.
  Weights converted(Device& device, const Network& network, const Network& other,
                    Device* target = nullptr) const;

  /// The same dense weights, beside zero-filled tables of `network` on `device`.
  Weights with_new_tables(Device& device, const Network& network) const;
  /// The same memory, as the weights of one of Network::towers().
  Weights of_tower(const Network& network, u32 tower) const;

  Tensor parameter(const Network& network, Parameter parameter) const;
  /// The parameters, then the tables, each named with `prefix` in front. What is absent is left
  /// out.
  std::vector<NamedMatrix> matrices(const Network& network, const std::string& prefix = "") const;
  /// Every buffer, in an order that all Weights of one network on one device share.
  std::vector<Tensor> buffers() const;
};

}  // namespace weft
