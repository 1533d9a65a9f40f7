#include "weft/models/inference/row_predictor.h"

#include <array>

#include "weft/data/encode/cell_codes.h"
#include "weft/data/limits.h"

namespace weft {
namespace {

struct RowBag {
  std::vector<u32> ids;
  std::array<u64, 2> offsets{};
};

RowBag bag_of(const Schema::State& state, const SchemaTable& table, std::string_view cell,
              std::string_view separator) {
  RowBag bag;
  for_each_item(cell, separator, state.rules,
                [&](std::string_view id) { bag.ids.push_back(state.row_of_id(table, id)); });
  bag.offsets[1] = bag.ids.size();
  return bag;
}

}  // namespace

RowPredictor::RowPredictor(Model model, const ReadOptions& read)
    : model_(std::move(model)),
      state_(model_.schema().state()),
      missing_(read.missing.value_or(state_.missing)),
      may_have_commas_(read.decimal == "," || !state_.decimal_commas.empty()),
      derived_(state_) {}

std::optional<double> RowPredictor::value_of(const SchemaColumn& column,
                                             std::string_view cell) const {
  if (missing_.contains(cell)) return kNoValue;
  if (column.type == CellType::date) {
    const DateReadings date = read_date(cell, true);
    if (date.other != date.usual) return {};
    const double instant = date.instant(false, column.zone, state_.rules);
    return column.zone ? column.zone->clock_at(instant) : instant;
  }
  const Readings readings = read_number(cell);
  if (std::isnan(readings.usual)) return {};
  // A point may group thousands in text, and never does in a number that the caller wrote out.
  if (may_have_commas_ && !std::isnan(readings.other) && readings.other != readings.usual)
    return {};
  return readings.usual;
}

std::optional<std::vector<double>> RowPredictor::predict(std::span<const std::string> cells) const {
  std::vector<double> values(cells.size());
  if (std::ranges::any_of(cells, [](const auto& cell) { return cell.size() > kMaxCellBytes; }))
    return {};
  for (const SchemaNumber& number : state_.numbers) {
    const std::optional<double> value =
        value_of(state_.columns[number.column], trimmed(cells[number.column]));
    if (!value) return {};
    values.at(number.column) = *value;
  }
  const auto value_in = [&](u32 column, ValuePart part) {
    const double value = values.at(column);
    return state_.columns[column].type == CellType::date
               ? date_part(value, part, state_.columns[column].first_day)
               : static_cast<float>(value);
  };

  std::vector<float> numbers;
  numbers.reserve(state_.number_count());
  for (const SchemaNumber& number : state_.numbers)
    numbers.push_back(through_knots(number.knots, value_in(number.column, ValuePart::whole)));
  std::vector<u32> ids(derived_.single_ids());
  std::vector<RowBag> bags;
  for (u32 index = 0; index < state_.fields.size(); ++index) {
    const SchemaField& field = state_.fields[index];
    const SchemaTable& table = state_.tables[field.table];
    if (table.kind == SchemaTable::Kind::cross) continue;
    if (table.kind == SchemaTable::Kind::values) {
      ids[index - bags.size()] = row_of_value(state_, field, value_in(field.column, field.part));
    } else {
      std::string_view cell = trimmed(cells[field.column]);
      if (missing_.contains(cell)) cell = "";
      if (field.pooling == Pooling::none) {
        ids[index - bags.size()] = state_.row_of_id(table, cell);
      } else {
        bags.push_back(bag_of(state_, table, cell, state_.columns[field.column].separator));
      }
    }
  }
  numbers.resize(state_.number_count());
  derived_.complete(ids, numbers, 0, 1);
  Dataset row{.rows = 1, .ids = ids, .numbers = numbers};
  for (const RowBag& bag : bags) row.bags.push_back({bag.offsets, bag.ids});
  return model_.predict(row);
}

}  // namespace weft
