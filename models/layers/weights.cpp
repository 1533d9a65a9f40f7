#include "weft/models/weights.h"

#include <algorithm>
#include <iterator>
#include <memory>

#include "weft/ops/embedding/row_codec.h"
#include "weft/runtime/random.h"
#include "weft/support/text.h"

namespace weft {
namespace {

constexpr u64 kPieceElements = u64{1} << 19;

/// Calls visit(part, its scales, the first element in it, the values there) for a run of elements.
template <class Float, class Visit>
void visit_parts(const NamedMatrix& matrix, u64 first, std::span<Float> values,
                 const Visit& visit) {
  for (std::size_t index = 0; index < matrix.parts.size(); ++index) {
    const Tensor& part = matrix.parts[index];
    const u64 skipped = std::min(first, part.size());
    const u64 count = std::min<u64>(values.size(), part.size() - skipped);
    if (count > 0)
      visit(part, matrix.scales.empty() ? Tensor() : matrix.scales[index], skipped,
            values.first(count));
    first -= skipped;
    values = values.subspan(count);
  }
}

}  // namespace

u64 NamedMatrix::held_elements() const {
  u64 elements = 0;
  for (const Tensor& part : parts) elements += part.size();
  return elements;
}

std::vector<NamedMatrix> NamedMatrix::as_stored() const {
  if (scales.empty()) return {*this};
  return {{name, rows, columns, parts, sharing}, {scale_name(name), rows, 1, scales, sharing}};
}

void NamedMatrix::read(Device& device, u64 first, std::span<float> values) const {
  visit_parts(*this, first, values, [&](const auto&... run) { read_rows(device, run...); });
}

void NamedMatrix::write(Device& device, u64 first, std::span<const float> values) const {
  visit_parts(*this, first, values, [&](const auto&... run) {
    if (!write_rows(device, run...)) refuse_range(shown(name), type());
  });
}

void NamedMatrix::pick_held(u64 first, std::span<float> values, ReadFloats read_whole) const {
  if (sharing == nullptr) return read_whole(first, values);
  while (!values.empty()) {
    const u64 row = sharing->first + first / columns * sharing->stride;
    const auto run = values.first(std::min<u64>(values.size(), columns - first % columns));
    if (row < rows) {
      read_whole(row * columns + first % columns, run);
    } else {
      std::ranges::fill(run, 0);
    }
    first += run.size();
    values = values.subspan(run.size());
  }
}

void NamedMatrix::change_rows(Device& device,
                              FunctionRef<void(u64, std::span<float>)> change) const {
  // Row-wise optimiser state has one element for a row.
  const u64 width = parts.front().columns();
  const u64 most = round_up(kPieceElements, width);
  std::vector<float> piece;
  for (u64 first = 0; first < held_elements(); first += most) {
    piece.resize(std::min(most, held_elements() - first));
    read(device, first, piece);
    for (u64 at = 0; at < piece.size(); at += width) {
      const u64 held = (first + at) / width;
      const u64 row = sharing != nullptr ? sharing->first + held * sharing->stride : held;
      if (row < rows) change(row, std::span(piece).subspan(at, width));
    }
    write(device, first, piece);
  }
}

void NamedMatrix::stream_whole(ReadFloats read_held, TakeFloats take) const {
  if (sharing != nullptr) return sharing->collect(*this, read_held, take);
  std::vector<float> piece;
  for (u64 first = 0; first < rows * columns; first += kPieceElements) {
    piece.resize(std::min(kPieceElements, rows * columns - first));
    read_held(first, piece);
    take(piece);
  }
}

void NamedMatrix::for_pieces(FunctionRef<void(const Tensor&, u64, float*)> visit) const {
  const u64 most = scales.empty() ? kPieceElements : round_up(kPieceElements, columns);
  const auto host = std::make_unique_for_overwrite<float[]>(std::min(most, rows * columns));
  u64 first = 0;
  for (const Tensor& part : parts) {
    for (u64 done = 0; done < part.size(); done += most)
      visit(part.view(done, 1, std::min(most, part.size() - done)), first + done, host.get());
    first += part.size();
  }
}

Weights::Weights(Device& device, const Network& network)
    : dense(zeros(device, 1, network.dense_elements())),
      tables(
          with_new_tables(network.table_host() ? *network.table_host() : device, network).tables) {}

Weights Weights::with_new_tables(Device& device, const Network& network) const {
  Weights other;
  other.dense = dense;
  for (const Network::TableSetInfo& set : network.table_sets())
    other.tables.emplace_back(device, set.shapes, set.type);
  return other;
}

void Weights::initialize(Device& device, const Network& network, u64 seed) const {
  if (network.has_towers()) {
    for (u32 tower = 0; tower < network.towers().size(); ++tower) {
      of_tower(network, tower)
          .initialize(device, network.towers()[tower], network.tower_seed(seed, tower));
    }
    return;
  }
  std::vector<float> limits;
  for (const auto& parameter : network.parameters()) limits.push_back(parameter.limit);
  for (const auto& set : network.table_sets())
    limits.insert(limits.end(), set.shapes.size(), set.limit);

  const std::vector<NamedMatrix> all = matrices(network);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const Random random = Random(seed).stream(index);
    const float limit = limits[index];
    std::span<const float> centres;
    if (index < network.parameters().size()) centres = network.parameters()[index].centres;
    const auto draw = [&](u64 element, std::span<float> values) {
      for (float& value : values) {
        // Adding zero turns a -0 into +0.
        const float centre = centres.empty() ? 0.0F : centres[element % centres.size()];
        value = random.symmetric(element++, limit) + centre;
      }
    };
    all[index].for_pieces([&](const Tensor& piece, u64 first, float* host) {
      constexpr u64 kDrawsInTask = 16384;
      device.threads().run_ranges(piece.size(), kDrawsInTask, [&](u64 begin, u64 end) {
        all[index].pick_held(first + begin, {host + begin, host + end}, draw);
      });
      all[index].write(device, first, {host, piece.size()});
    });
  }
}

Weights Weights::converted(Device& device, const Network& network, const Network& other,
                           Device* target) const {
  Device& holder = target != nullptr ? *target : device;
  Weights result(holder, other);
  const std::vector<NamedMatrix> sources = matrices(network);
  const std::vector<NamedMatrix> targets = result.matrices(other);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    targets[index].for_pieces([&](const Tensor& piece, u64 first, float* host) {
      sources.at(index).read(device, first, {host, piece.size()});
      targets[index].write(holder, first, {host, piece.size()});
    });
  }
  return result;
}

Weights Weights::of_tower(const Network& network, u32 tower) const {
  if (!network.has_towers() || !dense) return *this;
  u64 offset = 0;
  auto first_set = tables.begin();
  for (const Network& earlier : network.towers().first(tower)) {
    offset += earlier.dense_elements();
    first_set += std::ssize(earlier.table_sets());
  }
  const Network& own = network.towers()[tower];
  Weights part;
  part.dense = dense.view(offset, 1, own.dense_elements());
  part.tables.assign(first_set, first_set + std::ssize(own.table_sets()));
  return part;
}

Tensor Weights::parameter(const Network& network, Parameter parameter) const {
  const Network::ParameterInfo& info = network.parameters().at(parameter.index);
  return dense.view(info.offset, info.rows, info.columns);
}

std::vector<NamedMatrix> Weights::matrices(const Network& network,
                                           const std::string& prefix) const {
  std::vector<NamedMatrix> all;
  if (network.has_towers()) {
    for (u32 tower = 0; tower < network.towers().size(); ++tower) {
      std::ranges::move(of_tower(network, tower).matrices(network.towers()[tower], prefix),
                        std::back_inserter(all));
    }
    return all;
  }
  for (u32 index = 0; dense && index < network.parameters().size(); ++index) {
    const Network::ParameterInfo& info = network.parameters()[index];
    all.push_back({prefix + info.name, info.rows, info.columns, {parameter(network, {index})}});
  }
  for (std::size_t set = 0; set < tables.size(); ++set) {
    for (const Tables::Part& part : tables[set].parts()) {
      // A frozen table has no optimizer state.
      if (part.values.rows() == 0) continue;
      if (part.first_row == 0) {
        const TableShape& shape = tables[set].shapes()[part.table];
        const RowSharing* const sharing =
            network.sharing() != nullptr ? network.sharing()->of_table(part.table) : nullptr;
        all.push_back(
            {prefix + network.table_sets()[set].name + "." + network.table_names()[part.table],
             sharing != nullptr ? sharing->whole.input().ids.table_rows[part.table] : shape.rows,
             shape.width,
             {},
             sharing});
      }
      all.back().parts.push_back(part.values);
      if (part.scales) all.back().scales.push_back(part.scales);
    }
  }
  return all;
}

std::vector<Tensor> Weights::buffers() const {
  std::vector<Tensor> all;
  if (dense) all.push_back(dense);
  for (const Tables& set : tables) all.insert(all.end(), set.shards().begin(), set.shards().end());
  return all;
}

}  // namespace weft
