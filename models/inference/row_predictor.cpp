#include "weft/models/inference/row_predictor.h"

#include <map>

#include "weft/data/encode/cell_codes.h"
#include "weft/data/encode/term_bags.h"
#include "weft/data/infer/vector_columns.h"
#include "weft/data/limits.h"
#include "weft/data/read/terms.h"

namespace weft {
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
    const DateReadings date = read_date(cell, true, state_.rules);
    if (date.other != date.usual) return {};
    const double instant = date.instant(false, column.zone, state_.rules);
    return column.zone ? column.zone->clock_at(instant) : instant;
  }
  const Readings readings = read_number(cell, state_.rules);
  if (std::isnan(readings.usual)) return {};
  // A point may group thousands in text, and never does in a number that the caller wrote out.
  if (may_have_commas_ && !std::isnan(readings.other) && readings.other != readings.usual)
    return {};
  return readings.usual;
}

bool RowPredictor::read_components(const SchemaColumn& column, std::string_view cell,
                                   std::vector<float>& components) const {
  if (!read_vector(missing_.contains(cell) ? "" : cell, components).empty()) return false;
  if (components.empty()) components.assign(column.dimensions, NAN);
  return components.size() == column.dimensions;
}

std::optional<std::vector<double>> RowPredictor::predict(std::span<const std::string> cells) const {
  const std::optional<DatasetArrays> row = encode(cells);
  return row ? std::optional(model_.predict(row->view())) : std::nullopt;
}

std::optional<DatasetArrays> RowPredictor::encode(std::span<const std::string> cells) const {
  std::vector<double> values(cells.size());
  if (std::ranges::any_of(cells, [](const auto& cell) { return cell.size() > kMaxCellBytes; }))
    return {};
  std::map<u32, std::vector<float>> vectors;
  for (const SchemaNumber& number : state_.numbers) {
    const SchemaColumn& column = state_.columns[number.column];
    const std::string_view cell = trimmed(cells[number.column]);
    if (column.type == CellType::vector) {
      const auto [found, is_new] = vectors.try_emplace(number.column);
      if (is_new && !read_components(column, cell, found->second)) return {};
      continue;
    }
    const std::optional<double> value = value_of(column, cell);
    if (!value) return {};
    values.at(number.column) = *value;
  }
  const auto value_in = [&](u32 column, ValuePart part) {
    const double value = values.at(column);
    return state_.columns[column].type == CellType::date
               ? date_part(value, part, state_.columns[column].first_day)
               : static_cast<float>(value);
  };

  const auto number_in = [&](const SchemaNumber& number) {
    const auto vector = vectors.find(number.column);
    return vector != vectors.end() ? vector->second[number.component]
                                   : value_in(number.column, ValuePart::whole);
  };

  DatasetArrays row{1, std::vector<u32>(derived_.single_ids())};
  row.numbers.reserve(state_.number_count());
  for (const SchemaNumber& number : state_.numbers)
    row.numbers.push_back(through_knots(number.knots, number_in(number)));
  row.numbers.resize(state_.number_count());

  for (u32 index = 0; index < state_.fields.size(); ++index) {
    const SchemaField& field = state_.fields[index];
    const SchemaTable& table = state_.tables[field.table];
    if (table.kind == SchemaTable::Kind::cross) continue;
    const std::size_t bags = row.bag_ids.size();
    if (table.kind == SchemaTable::Kind::values) {
      row.ids[index - bags] = row_of_value(state_, field, value_in(field.column, field.part));
      continue;
    }
    std::string_view cell = trimmed(cells[field.column]);
    if (missing_.contains(cell)) cell = "";
    if (field.pooling == Pooling::none) {
      row.ids[index - bags] = state_.row_of_id(table, cell);
      continue;
    }
    std::vector<u32> bag;
    if (state_.has_terms(field)) {
      append_term_rows(table, words_of(cell), bag);
    } else {
      for_each_item(cell, state_.columns[field.column].separator, state_.rules,
                    [&](std::string_view id) { bag.push_back(state_.row_of_id(table, id)); });
    }
    row.add_bag(bags, bag);
  }
  derived_.complete(row.ids, row.numbers, 0, 1);
  return row;
}

}  // namespace weft
