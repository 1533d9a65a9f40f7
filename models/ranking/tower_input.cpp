#include "weft/models/ranking/tower_input.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "weft/data/read/column_names.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

struct SideOption {
  const char* flag;
  std::vector<std::string> ColumnOptions::*entries;
  bool takes_bare_value = false;
  bool suits_log = false;  ///< Harmless, or of use, on one of the log's columns.
};

constexpr std::array kSideOptions{
    SideOption{"--categorical", &ColumnOptions::categorical, false, true},
    SideOption{"--numeric", &ColumnOptions::numeric, false, true},
    SideOption{"--ignore", &ColumnOptions::ignore, false, true},
    SideOption{"--dates", &ColumnOptions::dates, false, true},
    SideOption{"--multi-valued", &ColumnOptions::multi_valued},
    SideOption{"--pooling", &ColumnOptions::pooling, true},
    SideOption{"--min-count", &ColumnOptions::min_count, true},
    SideOption{"--hash-buckets", &ColumnOptions::hash_buckets, true},
    SideOption{"--cross", &ColumnOptions::cross},
    SideOption{"--share", &ColumnOptions::share},
};

bool is_about(const SideOption& option, const std::string& entry, const ColumnNames& columns) {
  if (option.takes_bare_value && entry.find('=') == std::string::npos) return true;
  // An entry starts with a column's name, which may itself hold any of these marks.
  for (std::size_t end = 0; end != std::string::npos;) {
    end = entry.find_first_of("=*+.", end + 1);
    if (columns.find(trimmed(std::string_view(entry).substr(0, end)))) return true;
  }
  return false;
}

struct TowerRows {
  std::vector<u32> ids;
  std::vector<float> numbers;
  std::vector<std::vector<u64>> bag_offsets;
  std::vector<std::vector<u32>> bag_ids;

  /// Appends the side columns of one row, or those of an id that has none.
  void add_side(const Dataset& side, u32 row) {
    const auto append = [&](auto& target, const auto& values) {
      const u64 width = values.size() / side.rows;
      target.resize(target.size() + width);
      if (row != IdList::kAbsent)
        std::copy_n(values.data() + row * width, width, target.data() + target.size() - width);
    };
    append(ids, side.ids);
    append(numbers, side.numbers);
    for (std::size_t field = 0; field < side.bags.size(); ++field) {
      const Bags& bags = side.bags[field];
      if (row != IdList::kAbsent) {
        bag_ids[field].insert(bag_ids[field].end(), bags.ids.data() + bags.offsets[row],
                              bags.ids.data() + bags.offsets[row + 1]);
      }
      bag_offsets[field].push_back(bag_ids[field].size());
    }
  }
};

}  // namespace

std::optional<SideColumns> encode_side_file(SideFile file, const std::string& id_column,
                                            const ColumnOptions& options, Threads& threads,
                                            Notes& notes) {
  const ColumnNames ignored(options.ignore);
  std::erase_if(file.columns, [&](const FrameColumn& column) { return ignored.find(column.name); });
  if (file.columns.empty() || file.ids.size() < 2) return std::nullopt;
  std::vector<std::string> names;
  names.reserve(file.columns.size());
  for (const FrameColumn& column : file.columns) names.push_back(column.name);
  const ColumnNames columns(names);

  LoadOptions load;
  // A value that only one row has would be a second id, and never trained for a new item.
  load.columns.min_count = {"2"};
  for (const SideOption& option : kSideOptions) {
    for (const std::string& entry : options.*option.entries) {
      if (is_about(option, entry, columns)) (load.columns.*option.entries).push_back(entry);
    }
  }
  // Loading needs a target, so the rows' numbers stand in the place of the ids.
  std::vector<double> row_numbers(file.ids.size());
  std::iota(row_numbers.begin(), row_numbers.end(), 0.5);
  file.columns.push_back({id_column, std::move(row_numbers)});
  load.columns.target = id_column;
  load.columns.task = Task::regression;
  const Source frame{
      .frame = std::make_shared<const std::vector<FrameColumn>>(std::move(file.columns)),
      .read = file.read};
  try {
    SideColumns side{std::move(file.ids), load_training_data(frame, load, threads)};
    for (const std::string& note : side.data.notes) notes.push_back(note + ", in " + file.name);
    const std::vector<std::string> lines = side.data.schema.describe();
    notes.push_back(fmt::format("{}: {}", file.name, counted(side.ids.size(), "row")));
    for (std::size_t line = 1; line < lines.size(); ++line) notes.push_back("  " + lines[line]);
    return side;
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", file.name, error.what());
  }
}

void check_side_options(const ColumnOptions& options, const std::vector<std::string>& side_columns,
                        const std::vector<std::string>& log_columns) {
  const ColumnNames side(side_columns);
  const ColumnNames log(log_columns);
  for (const SideOption& option : kSideOptions) {
    for (const std::string& entry : options.*option.entries) {
      require((!side_columns.empty() && is_about(option, entry, side)) ||
                  (option.suits_log && is_about(option, entry, log)),
              "{} {} is about no column of --users or --items; they have: {}", option.flag,
              shown(entry), side_columns.empty() ? "none" : listed(side_columns));
    }
  }
}

TowerInput tower_input(const IdList& ids, FunctionRef<bool(u32)> trained,
                       const std::optional<SideColumns>& side) {
  const u64 rows = u64{ids.size()} + 1;
  TowerInput input{.shape = {.ids = {{rows}, {IdField()}}}, .table_names = {"id"}};
  const auto stored = std::make_shared<TowerRows>();
  std::vector<u32> side_rows(side ? rows : 0, IdList::kAbsent);
  if (side) {
    const InputShape& shape = side->data.schema.shape();
    input.shape.numbers = shape.numbers;
    for (u32 table = 0; table < shape.ids.table_rows.size(); ++table) {
      input.shape.ids.table_rows.push_back(shape.ids.table_rows[table]);
      input.table_names.push_back("side." + side->data.schema.table_name(table));
    }
    for (const IdField& field : shape.ids.fields)
      input.shape.ids.fields.push_back({field.table + 1, field.pooling});
    for (u32 row = 0; row < side->ids.size(); ++row) side_rows[1 + ids.find(side->ids[row])] = row;
    stored->bag_offsets.assign(side->data.train.bags.size(), {0});
    stored->bag_ids.resize(stored->bag_offsets.size());
  }
  for (u32 row = 0; row < rows; ++row) {
    stored->ids.push_back(row > 0 && trained(row - 1) ? row : Schema::kReservedRow);
    if (side) stored->add_side(side->data.train, side_rows[row]);
  }
  input.rows = {.rows = rows, .ids = stored->ids, .numbers = stored->numbers, .storage = stored};
  for (std::size_t field = 0; field < stored->bag_ids.size(); ++field)
    input.rows.bags.push_back({stored->bag_offsets[field], stored->bag_ids[field]});
  return input;
}

}  // namespace weft
