#include "weft/models/network.h"

#include <algorithm>

#include "weft/ops/embedding/row_codec.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

u64 table_bytes(const std::vector<TableShape>& shapes, ElementType type) {
  u64 total = 0;
  for (const TableShape& shape : shapes)
    total += checked_product(shape.rows, shape.width * element_bytes(type) + scale_bytes(type));
  return total;
}

}  // namespace

Network::Network(InputShape input, std::vector<std::string> table_names)
    : input_(std::move(input)), table_names_(std::move(table_names)) {
  const u64 tables = input_.ids.table_rows.size();
  require(table_names_.size() <= tables, "network: {} names for {} tables", table_names_.size(),
          tables);
  while (table_names_.size() < tables) table_names_.push_back(std::to_string(table_names_.size()));
  for (const IdField& field : input_.ids.fields) {
    require(field.table < tables, "network: a field names table {} of {}", field.table, tables);
  }
  values_.push_back({.width = input_.numbers, .needs_gradient = false});
}

Network Network::of_towers(std::vector<Network> towers) {
  Network whole{InputShape()};
  for (const Network& tower : towers) {
    for (const ParameterInfo& each : tower.parameters_)
      whole.add_parameter(each.name, each.rows, each.columns, each.limit);
    for (const TableSetInfo& set : tower.table_sets_) {
      whole.check_unused(set.name);
      whole.table_sets_.push_back(set);
    }
  }
  whole.towers_ = std::move(towers);
  return whole;
}

u64 Network::tower_seed(u64 seed, u32 tower) const {
  return has_towers() ? Random(seed).bits(tower) : seed;
}

Value Network::add_value(u64 width, bool needs_gradient) {
  require(width > 0, "network: a layer needs at least one output");
  values_.push_back({width, needs_gradient});
  return {static_cast<u32>(values_.size() - 1), width};
}

void Network::check_unused(const std::string& name) const {
  const auto has_name = [&](const auto& info) { return info.name == name; };
  require(
      std::ranges::none_of(parameters_, has_name) && std::ranges::none_of(table_sets_, has_name),
      "network: the name '{}' is used twice", name);
}

Parameter Network::add_parameter(std::string name, u64 rows, u64 columns, float limit,
                                 std::vector<float> centres) {
  constexpr u64 kElementsInLine = 16;
  check_unused(name);
  require(centres.empty() || centres.size() == columns,
          "network: '{}' has {} centres for {} columns", name, centres.size(), columns);
  parameters_.push_back(
      {std::move(name), rows, columns, limit, dense_elements_, std::move(centres)});
  dense_elements_ += round_up(checked_product(rows, columns), kElementsInLine);
  return {static_cast<u32>(parameters_.size() - 1)};
}

TableSet Network::add_tables(std::string name, const std::vector<u32>& widths, float limit,
                             ElementType type) {
  const std::vector<u64>& rows = input_.ids.table_rows;
  check_unused(name);
  require(!rows.empty(), "network: tables '{}' need an input with ids", name);
  require(widths.size() == 1 || widths.size() == rows.size(),
          "network: '{}' has {} widths for {} tables", name, widths.size(), rows.size());
  TableSetInfo set{.name = std::move(name), .limit = limit, .type = type};
  for (std::size_t table = 0; table < rows.size(); ++table) {
    set.shapes.push_back({rows[table], widths[table % widths.size()]});
  }
  table_sets_.push_back(std::move(set));
  return {static_cast<u32>(table_sets_.size() - 1)};
}

void Network::freeze(TableSet set, u32 table) {
  require(set.index < table_sets_.size() && table < table_names_.size(),
          "network: there is no table {} in set {}", table, set.index);
  table_sets_[set.index].shapes[table].frozen = true;
}

void Network::store_tables_as(ElementType type) {
  for (TableSetInfo& set : table_sets_) {
    const bool gains_nothing =
        type == ElementType::int8 &&
        table_bytes(set.shapes, type) >= table_bytes(set.shapes, ElementType::fp16);
    set.type = gains_nothing ? ElementType::fp16 : type;
  }
}

u64 Network::use_tables(TableSet set, EmbeddingOptions options) {
  require(set.index < table_sets_.size(), "network: there is no table set {}", set.index);
  TableSetInfo& info = table_sets_[set.index];
  require(!info.use, "network: tables '{}' are read by two layers; share the first one's output",
          info.name);
  info.use = options;
  if (options.combine == Combine::add) return info.shapes.front().width;
  u64 width = 0;
  for (const IdField& field : input_.ids.fields) width += info.shapes[field.table].width;
  return width;
}

Value Network::add_layer(Layer layer) {
  const auto info_of = [&](Value value) -> ValueInfo& {
    require(value && value.index < values_.size() && values_[value.index].width == value.width,
            "network: layer '{}' has a value that is absent or belongs to another network",
            layer.kind);
    return values_[value.index];
  };
  for (const Value input : layer.inputs) info_of(input).masked_by_users &= layer.applies_masks;
  info_of(layer.output).masked_by_users = layer.rectified;
  require(layer.forward && (layer.backward || !info_of(layer.output).needs_gradient),
          "network: layer '{}' lacks its forward or backward function", layer.kind);
  layers_.push_back(std::move(layer));
  return layers_.back().output;
}

Network Network::renumbered(const std::vector<u64>& rows) const {
  require(rows.size() == table_names_.size(), "network: {} heights for {} tables", rows.size(),
          table_names_.size());
  Network shorter = *this;
  shorter.table_host_ = nullptr;
  for (TableSetInfo& set : shorter.table_sets_) {
    if (set.use) set.use->renumbered = true;
    for (std::size_t table = 0; table < rows.size(); ++table) set.shapes[table].rows = rows[table];
  }
  return shorter;
}

void Network::keep_tables_on(const std::shared_ptr<Device>& host) {
  table_host_ = host;
  for (Network& tower : towers_) tower.keep_tables_on(host);
}

Value Network::output() const {
  require(!layers_.empty(), "network: it has no layers");
  return layers_.back().output;
}

u64 Network::table_elements() const {
  u64 total = 0;
  for (const TableSetInfo& set : table_sets_) {
    for (const TableShape& shape : set.shapes) total += checked_product(shape.rows, shape.width);
  }
  return total;
}

u64 Network::weight_count() const {
  u64 total = table_elements();
  for (const ParameterInfo& parameter : parameters_) total += parameter.rows * parameter.columns;
  return total;
}

u64 Network::weight_bytes() const {
  u64 total = checked_product(weight_count() - table_elements(), Tensor::kElementBytes);
  for (const TableSetInfo& set : table_sets_) total += table_bytes(set.shapes, set.type);
  return total;
}

}  // namespace weft
