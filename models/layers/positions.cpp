#include "weft/models/layers/positions.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft {
namespace {

/// Calls visit(its first row, its rows) for each sequence from `first` on, until that returns
/// false.
void for_sequences(const Network& network, u64 number, const Dataset& data, u64 first,
                   FunctionRef<bool(u64, u64)> visit) {
  const auto position = [&](u64 row) {
    return data.numbers[row * network.input().numbers + number];
  };
  require(data.numbers.size() == data.rows * network.input().numbers,
          "the data has {} numbers, not {} in each of {} rows", data.numbers.size(),
          network.input().numbers, data.rows);
  for (u64 row = first; row < data.rows; first = row) {
    do {
      require(position(row) == static_cast<float>(row - first),
              "row {} has the position {}, but a sequence's rows must count 0, 1, 2 and so on", row,
              position(row));
    } while (++row < data.rows && position(row) != 0);
    if (!visit(first, row - first)) return;
  }
}

}  // namespace

std::optional<u64> number_behind(const Network& network, Value value) {
  if (value.width != 1) return {};
  if (value.index == network.numbers().index) return 0;
  for (const Layer& layer : network.layers()) {
    if (layer.output.index == value.index && layer.kind == "columns" &&
        layer.inputs[0].index == network.numbers().index) {
      return layer.first_column;
    }
  }
  return {};
}

std::optional<u64> position_number(const Network& network) {
  for (const Layer& layer : network.layers()) {
    if ((layer.kind == "attention" || layer.kind == "lstm") && !layer.inputs.empty())
      return number_behind(network, layer.inputs.back());
  }
  return {};
}

u64 common_sequence_length(const Network& network, const Dataset& data) {
  const std::optional<u64> number = position_number(network);
  if (!number) return 1;
  u64 common = 1;
  for_sequences(network, *number, data, 0, [&](u64 first, u64 rows) {
    common = first == 0 || rows == common ? rows : 0;
    return true;
  });
  return common;
}

u64 whole_sequences(const Network& network, const Dataset& data, u64 first, u64 count) {
  const std::optional<u64> number = position_number(network);
  if (!number) return count;
  u64 taken = 0;
  for_sequences(network, *number, data, first, [&](u64 start, u64 rows) {
    require(taken > 0 || rows <= count,
            "the sequence from row {} has {} rows, and a batch holds at most {}", start, rows,
            count);
    if (taken + rows > count) return false;
    return (taken += rows) < count;
  });
  return taken;
}

}  // namespace weft
