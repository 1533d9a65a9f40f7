#include "weft/models/ranking/item_filter.h"

#include <algorithm>

#include "weft/data/schema_state.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::string filter_key(std::string_view id, ReadingRules rules) {
  return plain_id(id, rules).value_or(std::string(id));
}

const SchemaColumn* trained_item_column(const RankingModel& model, const std::string& name) {
  const KeptColumns* const kept = model.side_columns(kItemTower);
  if (kept == nullptr) return nullptr;
  const std::vector<SchemaColumn>& columns = kept->schema.state().columns;
  const auto found = std::ranges::find(columns, name, &SchemaColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<Readings> readings_of_texts(const std::vector<std::string>& texts, bool as_dates,
                                        ReadingRules rules) {
  std::vector<Readings> readings(texts.size());
  for (u64 code = 0; code < texts.size(); ++code) {
    if (texts[code].empty()) continue;
    readings[code] =
        as_dates ? Readings(read_date(texts[code], true, rules)) : read_number(texts[code], rules);
  }
  return readings;
}

}  // namespace

ItemFilter::ItemFilter(const RankingModel& model, const SideFile& file) {
  std::call_once(is_read_, [&] { read(model, file); });
}

void ItemFilter::read(const RankingModel& model, const SideFile& file) {
  const IdList& items = model.catalogue->items;
  const ReadingRules rules = model.format.rules;
  std::vector<u32> item_of_row(file.ids.size());
  std::ranges::transform(file.ids, item_of_row.begin(), [&](auto& id) { return items.find(id); });
  std::vector<std::string> names;
  std::vector<Column> columns;
  for (const FrameColumn& given : file.columns) {
    const auto& cells = std::get<CodedTexts>(given.values);
    const SchemaColumn* const trained = trained_item_column(model, given.name);
    const bool holds_vectors = trained != nullptr ? trained->type == CellType::vector
                                                  : cells.meaning == CodedTexts::Meaning::floats;
    if (holds_vectors) continue;
    names.push_back(given.name);
    Column& column = columns.emplace_back();
    std::vector<std::string> texts = cells.texts;
    texts.emplace_back();
    column.codes.assign(items.size(), texts.size() - 1);
    for (u64 row = 0; row < item_of_row.size(); ++row) {
      if (item_of_row[row] != IdList::kAbsent) column.codes[item_of_row[row]] = cells.codes[row];
    }

    const bool is_list = trained != nullptr && trained->type == CellType::list;
    for (u32 code = 0; code < texts.size(); ++code) {
      const auto add = [&](std::string_view id) {
        column.codes_of.add(filter_key(id, rules)).push_back(code);
      };
      add(texts[code]);
      for_each_item(texts[code], is_list ? trained->separator : "|", rules, [&](auto id) {
        if (id != texts[code]) add(id);
      });
    }

    const auto numbers = readings_of_texts(texts, false, rules);
    const auto dates = readings_of_texts(texts, true, rules);
    column.holds_dates = trained != nullptr ? trained->type == CellType::date
                                            : std::ranges::count_if(dates, &Readings::valid) >
                                                  std::ranges::count_if(numbers, &Readings::valid);
    const std::vector<Readings>& readings = column.holds_dates ? dates : numbers;
    const auto needs_other = [](Readings cell) { return cell.valid() && std::isnan(cell.usual); };
    const auto needs_usual = [](Readings cell) { return cell.valid() && std::isnan(cell.other); };
    column.has_other_convention = std::ranges::any_of(readings, needs_other);
    if (trained != nullptr && !column.has_other_convention &&
        std::ranges::none_of(readings, needs_usual)) {
      const Schema::State& state = model.side_columns(kItemTower)->schema.state();
      column.has_other_convention =
          (column.holds_dates ? trained->month_first : state.decimal_comma(given.name)) == true;
    }
    for (const Readings& cell : readings)
      column.values.push_back(cell.under(column.has_other_convention));
  }
  names_ = ColumnNames(std::move(names));
  columns_ = std::move(columns);
}

double ItemFilter::Column::value_of(std::string_view typed, ReadingRules rules) const {
  if (typed.empty()) return kNoValue;
  return holds_dates ? read_date(typed, true, rules).under(has_other_convention)
                     : read_number(typed, rules).under(false);
}

std::vector<bool> ItemFilter::Column::equal_to(std::string_view list, ReadingRules rules) const {
  std::vector<bool> passes(values.size());
  std::vector<std::string> ids = split_list(list);
  if (ids.empty()) ids.emplace_back();
  for (const std::string& id : ids) {
    // Digits alone may be a code, such as 007, or too many for a double.
    const double value = std::ranges::all_of(id, is_digit) ? kNoValue : value_of(id, rules);
    for (u64 code = 0; !std::isnan(value) && code < values.size(); ++code)
      passes[code] = passes[code] || values[code] == value;
    const u32 key = codes_of.keys.find(filter_key(id, rules));
    if (key == Dictionary::kAbsent) continue;
    for (const u32 code : codes_of.values[key]) passes[code] = true;
  }
  return passes;
}

std::vector<bool> ItemFilter::Column::ordered(std::string_view sign, double bound) const {
  std::vector<bool> passes;
  passes.reserve(values.size());
  for (const double value : values)
    passes.push_back(value == bound   ? sign.size() == 2
                     : sign[0] == '<' ? value < bound
                                      : value > bound);
  return passes;
}

void ItemFilter::keep_matching(const RankingModel& model, std::string_view condition,
                               std::vector<u32>& items) {
  std::call_once(is_read_, [&] {
    if (const KeptColumns* const kept = model.side_columns(kItemTower))
      read(model, side_cells_from_json(kept->cells));
  });
  // A column's name may itself hold a sign.
  std::optional<u32> index;
  std::size_t at = 0;
  while (!index && (at = condition.find_first_of("=!<>", at + 1)) != std::string_view::npos)
    index = names_.find(trimmed(condition.substr(0, at)));
  const std::string_view rest = index ? condition.substr(at) : "";
  const std::string_view sign = rest.substr(0, rest.size() > 1 && rest[1] == '=' ? 2 : 1);
  require(index && sign != "!",
          "the filter {} needs a column, one of = != < <= > >=, and a value. The model has {}; "
          "give --items for others",
          shown(condition),
          columns_.empty() ? "no columns of items" : "the items' columns " + listed(names_.all()));
  const Column& column = columns_[index.value_or(0)];
  const std::string_view value = trimmed(rest.substr(sign.size()));
  const ReadingRules rules = model.format.rules;

  std::vector<bool> passes;
  if (sign[0] == '=' || sign[0] == '!') {
    passes = column.equal_to(value, rules);
    if (sign[0] == '!') passes.flip();
  } else {
    const double bound = column.value_of(value, rules);
    require(!std::ranges::all_of(column.values, [](double each) { return std::isnan(each); }),
            "the filter {} needs a column of numbers or dates", shown(condition));
    require(!std::isnan(bound), "the filter {} needs a {} after its sign", shown(condition),
            column.holds_dates ? "date" : "number");
    passes = column.ordered(sign, bound);
  }
  std::erase_if(items, [&](u32 item) { return !passes[column.codes[item]]; });
}

Recommender Recommender::with_item_columns(const Source& items) const {
  RankingModel model = *model_;
  Notes notes;
  const IdList& known = model.catalogue->items;
  const SideFile file = read_side_file(items, model.options.ranking.item, known, model.format,
                                       model.host->threads(), notes);
  if (std::ranges::all_of(file.ids, [&](auto& id) { return known.find(id) == IdList::kAbsent; })) {
    fail(ErrorCode::bad_input, "the model knows no item of {}; it has ids like {}", file.name,
         shown(known.text(0)));
  }
  model.item_filter = std::make_shared<ItemFilter>(model, file);
  return Recommender(std::make_shared<const RankingModel>(std::move(model)));
}

}  // namespace weft
