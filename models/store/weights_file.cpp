// The file of a network built in C++, which holds its matrices and no description.
#include <algorithm>

#include "weft/models/store/file_kind.h"
#include "weft/models/weights.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// "NAME 3x4" for each matrix, and its type unless that is fp32, on a line of its own.
std::string outline_of(const std::vector<NamedMatrix>& matrices) {
  std::string text;
  for (const NamedMatrix& matrix : matrices) {
    text += fmt::format("{} {}x{}", matrix.name, matrix.rows, matrix.columns);
    if (matrix.type() != ElementType::fp32) text += fmt::format(" {}", to_string(matrix.type()));
    text += '\n';
  }
  return text;
}

}  // namespace

void Weights::save(Device& device, const Network& network, const std::string& path) const {
  // The oldest version that can hold them.
  const bool all_fp32 = std::ranges::all_of(
      network.table_sets(), [](const auto& set) { return set.type == ElementType::fp32; });
  SafetensorsWriter writer = writer_of(FileKind::weights, all_fp32 ? 1 : 2);
  writer.set_metadata("matrices", outline_of(matrices(network)));
  writer.add_matrices(device, matrices(network));
  writer.save(path);
}

Weights Weights::load(Device& device, const Network& network, const std::string& path) {
  const SafetensorsReader reader = reader_of(FileKind::weights, path);
  Weights weights(device, network);
  const auto stored = split_text(reader.metadata("matrices"), "\n");
  const auto wanted = split_text(outline_of(weights.matrices(network)), "\n");
  if (const auto [has, needs] = std::ranges::mismatch(stored, wanted); stored != wanted) {
    fail(ErrorCode::bad_input, "{} is of another network: it has {} where this one has {}",
         reader.name(), shown(has == stored.end() ? "" : *has),
         shown(needs == wanted.end() ? "" : *needs));
  }
  reader.read_matrices(device, weights.matrices(network));
  return weights;
}

}  // namespace weft
