#include "weft/models/ranking/side_columns.h"

#include <algorithm>
#include <numeric>

#include "weft/data/read/column_names.h"
#include "weft/models/step/dataset_arrays.h"
#include "weft/models/tuning/option_table.h"
#include "weft/support/fail.h"
#include "weft/support/json.h"

namespace weft {
namespace {

/// Visits the options that list columns, with their entries.
void for_column_lists(ColumnOptions& columns, FunctionRef<void(const Option&, Words&)> visit) {
  TrainOptions options{.columns = std::move(columns)};
  for (const Option& option : options_of(options)) {
    Words* const* const entries = std::get_if<Words*>(&option.member);
    if (option.group == "Columns" && option.tasks == Tasks::all && entries != nullptr)
      visit(option, **entries);
  }
  columns = std::move(options.columns);
}

bool is_about(const Option& option, const std::string& entry, const ColumnNames& columns) {
  if (option.value.starts_with("[COL=]") && entry.find('=') == std::string::npos) return true;
  // An entry starts with a column's name, which may itself hold any of these marks.
  for (std::size_t end = 0; end != std::string::npos;) {
    end = entry.find_first_of("=*+.", end + 1);
    if (columns.find(trimmed(std::string_view(entry).substr(0, end)))) return true;
  }
  return false;
}

std::vector<std::string> names_of(const std::vector<FrameColumn>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const FrameColumn& column : columns) names.push_back(column.name);
  return names;
}

SideColumns encoded_side(SideFile file, const std::optional<Schema>& earlier,
                         const ColumnOptions& options, Threads& threads, Notes& notes) {
  const ColumnNames columns(names_of(file.columns));
  LoadOptions load{.schema = earlier, .rules = file.rules};
  if (earlier) load.growth = LoadOptions::Growth{};
  load.columns = options;
  load.columns.weight = load.columns.split_by = "";
  for_column_lists(load.columns, [&](const Option& option, Words& entries) {
    std::erase_if(entries, [&](const auto& entry) { return !is_about(option, entry, columns); });
  });
  // A value that only one row has would be a second id, and never trained for a new item.
  load.columns.min_count.insert(load.columns.min_count.begin(), "2");
  // Loading needs a target, so the rows' numbers stand in the place of the ids.
  std::vector<double> row_numbers(file.ids.size());
  std::iota(row_numbers.begin(), row_numbers.end(), 0.5);
  load.columns.target = earlier ? earlier->target() : file.id_column;
  load.columns.task = Task::regression;
  const auto frame = std::make_shared<std::vector<FrameColumn>>(file.columns);
  frame->push_back({load.columns.target, std::move(row_numbers)});
  try {
    TrainingData data = load_training_data({.frame = frame, .read = file.read}, load, threads);
    for (const std::string& note : data.notes) notes.push_back(note + ", in " + file.name);
    const std::vector<std::string> lines = data.schema.describe();
    notes.push_back(fmt::format("{}: {}", file.name, counted(file.ids.size(), "row")));
    for (const std::string& line : std::span(lines).subspan(1)) notes.push_back("  " + line);
    const ColumnNames needed(data.schema.needed_columns());
    std::erase_if(file.columns,
                  [&](const FrameColumn& column) { return !needed.find(column.name); });
    return {file.ids, std::move(data), side_cells_json(file)};
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", file.name, error.what());
  }
}

/// The rows of `newer`, then those of `older` that have other ids, in the columns of `older`.
SideFile merged_side_files(const SideFile& newer, const SideFile& older, Notes& notes) {
  SideFile all{newer.name, newer.read};
  IdList ids;
  for (const std::string& id : newer.ids) ids.add(id);
  std::vector<u64> kept_rows;
  for (u64 row = 0; row < older.ids.size(); ++row) {
    if (const u32 count = ids.size(); ids.add(older.ids[row]) == count) kept_rows.push_back(row);
  }
  all.ids = ids.texts();
  std::vector<std::string> unused = names_of(newer.columns);
  const ColumnNames newer_names(unused);
  for (const FrameColumn& column : older.columns) {
    const std::optional<u32> index = newer_names.find(column.name);
    if (!index) {
      fail(ErrorCode::bad_input, "{} lacks the column {}, which the model of --from has",
           newer.name, shown(column.name));
    }
    std::erase(unused, newer.columns[*index].name);
    CodedTexts cells = std::get<CodedTexts>(newer.columns[*index].values);
    Dictionary texts;
    for (const std::string& text : cells.texts) texts.add(text);
    const auto& old = std::get<CodedTexts>(column.values);
    for (const u64 row : kept_rows) {
      cells.codes.push_back(static_cast<std::int32_t>(texts.add(old.texts[old.codes[row]])));
    }
    while (cells.texts.size() < texts.size())
      cells.texts.emplace_back(texts.text(cells.texts.size()));
    all.columns.push_back({column.name, std::move(cells)});
  }
  if (!unused.empty())
    notes.push_back(
        fmt::format("{}: the model of --from does not use {}", newer.name, listed(unused)));
  return all;
}

}  // namespace

std::string side_cells_json(const SideFile& file) {
  auto columns = nlohmann::ordered_json::array();
  for (const FrameColumn& column : file.columns) {
    const auto& cells = std::get<CodedTexts>(column.values);
    columns.push_back({{"name", column.name},
                       {"meaning", cells.meaning},
                       {"texts", cells.texts},
                       {"codes", cells.codes}});
  }
  return json_text({{"ids", file.ids}, {"columns", std::move(columns)}});
}

SideFile side_cells_from_json(const std::string& text) {
  SideFile file{.name = "the model's side columns"};
  try {
    const auto json = nlohmann::json::parse(text);
    json.at("ids").get_to(file.ids);
    for (const auto& column : json.at("columns")) {
      file.columns.push_back({column.at("name"), CodedTexts{column.at("codes"), column.at("texts"),
                                                            column.at("meaning")}});
    }
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorCode::bad_input, "{} are damaged: {}", file.name, error.what());
  }
  for (const FrameColumn& column : file.columns) {
    const auto& cells = std::get<CodedTexts>(column.values);
    const auto is_code = [&](u32 code) { return code < cells.texts.size(); };
    require(cells.size() == file.ids.size() && std::ranges::all_of(cells.codes, is_code),
            "{} are damaged", file.name);
  }
  return file;
}

std::optional<SideColumns> encode_side_file(SideFile file, const ColumnOptions& options,
                                            Threads& threads, Notes& notes) {
  const ColumnNames ignored(options.ignore);
  std::erase_if(file.columns, [&](const FrameColumn& column) { return ignored.find(column.name); });
  if (file.columns.empty() || file.ids.size() < 2) return std::nullopt;
  return encoded_side(std::move(file), std::nullopt, options, threads, notes);
}

SideColumns continue_side_file(const KeptColumns& earlier, const std::optional<SideFile>& newer,
                               const ColumnOptions& options, Threads& threads, Notes& notes) {
  SideFile file = side_cells_from_json(earlier.cells);
  if (newer) file = merged_side_files(*newer, file, notes);
  return encoded_side(std::move(file), earlier.schema, options, threads, notes);
}

void check_side_options(const TrainOptions& options, const std::vector<std::string>& side_columns,
                        const std::vector<std::string>& log_columns) {
  const ColumnNames side(side_columns);
  const ColumnNames log(log_columns);
  const ColumnNames item(std::vector<std::string>{options.ranking.item});
  ColumnOptions columns = options.columns;
  for_column_lists(columns, [&](const Option& option, const Words& entries) {
    // These are harmless, or of use, on one of the log's columns.
    const bool suits_log = is_one_of(option.name, "categorical numeric ignore dates");
    for (const std::string& entry : entries) {
      require((!side_columns.empty() && is_about(option, entry, side)) ||
                  (suits_log && is_about(option, entry, log)) ||
                  (option.name == "multi-valued" && is_about(option, entry, item)),
              "--{} {} is about no column of --users or --items; they have: {}", option.name,
              shown(entry), side_columns.empty() ? "none" : listed(side_columns));
    }
  });
}

Dataset tower_rows(const IdList& ids, FunctionRef<bool(u32)> trained,
                   const std::optional<SideColumns>& side) {
  DatasetArrays rows{u64{ids.size()} + 1};
  const Dataset columns = side ? side->data.train : Dataset{.rows = 1};
  std::vector<u32> side_rows(rows.rows, IdList::kAbsent);
  for (u32 row = 0; side && row < side->ids.size(); ++row)
    side_rows[1 + ids.find(side->ids[row])] = row;

  for (u32 row = 0; row < rows.rows; ++row) {
    const u32 own = side_rows[row];
    const auto append = [&](auto& target, const auto& values) {
      const u64 width = values.size() / columns.rows;
      target.resize(target.size() + width);
      if (own != IdList::kAbsent)
        std::copy_n(values.begin() + own * width, width, target.end() - width);
    };
    rows.ids.push_back(row > 0 && trained(row - 1) ? row : Schema::kReservedRow);
    append(rows.ids, columns.ids);
    append(rows.numbers, columns.numbers);
    for (std::size_t field = 0; field < columns.bags.size(); ++field)
      rows.add_bag(field, own != IdList::kAbsent ? bag_of(columns.bags[field], own)
                                                 : std::span<const u32>());
  }
  return rows.release();
}

}  // namespace weft
