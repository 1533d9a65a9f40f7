#include "weft/models/ranking/log_reader.h"

#include <algorithm>

#include "weft/data/infer/column_types.h"
#include "weft/data/infer/conventions.h"
#include "weft/data/infer/typed_table.h"
#include "weft/models/ranking/histories.h"
#include "weft/support/fail.h"
#include "weft/support/file_kinds.h"
#include "weft/support/file_watch.h"

namespace weft {
namespace {

/// The columns that `choose` gives a type, of a file that is first taken to be like the `log`.
struct ChosenColumns {
  ChosenColumns(const Input& input, Expectation expected, const LogFormat& log, Threads& threads,
                FunctionRef<void(Scanner&, ColumnRoles&)> choose) {
    expected.rules = log.rules;
    expected.layout = log.layout;
    const auto assign = [&](Scanner& scanner) {
      origin = scanner.origin();
      ColumnRoles roles{.names = origin.columns, .marker_ids = log.marker_ids};
      roles.columns.resize(origin.columns.all().size());
      choose(scanner, roles);
      for (ColumnRole& role : roles.columns) role.ignored = !role.type;
      for (const auto& [name, convention] : log.conventions) {
        if (const auto index = origin.columns.find(name))
          roles.columns[*index].remembered = convention;
      }
      return roles;
    };
    read_unchanged(input.source().paths, [&] {
      TypedTable typed = read_typed_table(input, expected, assign, {}, threads);
      table = std::move(typed.raw);
      notes = std::move(typed.notes);
    });
    std::ranges::for_each(table.columns, check_text);
  }

  /// Null if it is not among them.
  const RawColumn* find(const std::string& name) const {
    const std::optional<u32> index = name.empty() ? std::nullopt : origin.columns.find(name);
    for (const RawColumn& column : table.columns) {
      if (index && column.plan.name == origin.columns.all()[*index]) return &column;
    }
    return nullptr;
  }

  RowOrigin origin;
  RawTable table{{.missing = MissingCells()}, nullptr};
  Notes notes;
};

void choose_times(const ColumnOptions& names, const Sample& sample, const RowOrigin& origin,
                  ColumnRole& role) {
  role.type = CellType::precise;
  if (!evidence_of(sample, CellType::number).mostly_words()) return;
  role.type = CellType::date;
  if (const Evidence dates = evidence_of(sample, CellType::date); dates.mostly_words()) {
    fail(ErrorCode::bad_input, "in ranking, --split-by takes dates or numbers, but {} has {}",
         shown(names.split_by), dates.words.example());
  }
  for (const std::string& entry : names.dates) {
    const auto [name, month_first] = date_entry(entry, origin);
    if (origin.columns.find(name) == origin.columns.find(names.split_by))
      role.month_first = month_first;
  }
}

/// The user, the item, and any weight and time.
void choose_log_columns(const LogReading& reading, const MissingCells& missing, Scanner& scanner,
                        ColumnRoles& roles) {
  const RankingOptions& ids = reading.options.ranking;
  const ColumnOptions& names = reading.options.columns;
  const RowOrigin& origin = scanner.origin();
  const auto claim = [&](const std::string& name, const char* by) -> ColumnRole& {
    ColumnRole& role = roles.columns[origin.index_of(name, by)];
    require(!role.type, "{} the column {}, which another option names too", by, shown(name));
    role.type = CellType::id;
    return role;
  };
  const auto states_lists = [&](const std::string& name) {
    return origin.stated_of(origin.index_of(name, "")).type == CellType::list;
  };
  claim(ids.user, "--user names");
  ColumnRole& items = claim(ids.item, "--item names");
  if (states_lists(ids.user)) {
    fail(ErrorCode::bad_input, "{} has lists in column {}, and a row needs one user", origin.name,
         shown(ids.user));
  }
  if (!names.weight.empty() && (!reading.is_test || origin.columns.find(names.weight))) {
    roles.weight = &claim(names.weight, "--weight names") - roles.columns.data();
    scanner.skip_weightless_rows(names.weight);
  }

  // An id may well hold a bar, so only lists that are stated or in brackets are taken unasked.
  const Sample sample = scanner.sample(ids.item, "", missing);
  if (states_lists(ids.item) || (!sample.empty() && sample[0].text.starts_with('[') &&
                                 holds_lists(sample, reading.earlier.rules)))
    items.separator = "|";
  for (const std::string& entry : names.multi_valued) {
    if (entry == ids.item) items.separator = "|";
    if (entry.starts_with(ids.item + "=")) items.separator = entry.substr(ids.item.size() + 1);
  }
  if (items.separator == "space") items.separator = " ";
  if (!items.separator.empty()) items.type = CellType::list;

  const bool has_times =
      !reading.is_test || (reading.takes_times && origin.columns.find(names.split_by));
  if (!names.split_by.empty() && has_times && names.split_by != names.weight) {
    ColumnRole& times = claim(names.split_by, "--split-by names");
    choose_times(names, scanner.sample(names.split_by, "", missing), origin, times);
  }
  if (!reading.by.empty())
    roles.keep = {origin.columns.all()[origin.index_of(reading.by, "--by names")]};
}

/// Gives a dictionary's codes their places in a list, as rows come to use them.
class IdPlaces {
 public:
  IdPlaces(const Dictionary& codes, IdList& list)
      : codes_(codes), list_(list), places_(codes.size(), IdList::kAbsent) {}

  u32 operator()(u32 code) {
    if (places_[code] == IdList::kAbsent) places_[code] = list_.add(codes_.text(code));
    return places_[code];
  }

 private:
  const Dictionary& codes_;
  IdList& list_;
  std::vector<u32> places_;
};

/// Returns how many rows it skipped.
u64 add_log_rows(const ChosenColumns& read, const TrainOptions& names, IdList& users, IdList& items,
                 Log& log) {
  const RawTable& table = read.table;
  const RawColumn& choosers = *read.find(names.ranking.user);
  const RawColumn& chosen = *read.find(names.ranking.item);
  const RawColumn* const weights = read.find(names.columns.weight);
  const RawColumn* const times = read.find(names.columns.split_by);
  IdPlaces user_place(choosers.dictionary, users);
  IdPlaces item_place(chosen.dictionary, items);
  log.rows.reserve(table.rows);
  u64 skipped = 0;
  for (const RawBlock& block : table.blocks) {
    for (u64 row = 0; row < block.rows; ++row) {
      LogRow choice;
      if (weights != nullptr)
        choice.weight = std::max(static_cast<float>(block.value(*weights, row)), kLeastWeight);
      if (times != nullptr) choice.time = block.instant(*times, row);
      if (std::isnan(choice.time)) choice.time = std::numeric_limits<double>::lowest();
      if (!table.kept.empty())
        choice.group = log.groups.add(trimmed(table.kept[0][block.first_row + row]));
      const u32 user = block.cells(choosers)[row];
      const u64 before = log.rows.size();
      for (const u32 item : block.ids(chosen, row)) {
        if (user == 0 || item == 0) continue;
        choice.user = user_place(user);
        choice.item = item_place(item);
        log.rows.push_back(choice);
      }
      if (log.rows.size() == before) ++skipped;
    }
  }
  return skipped;
}

u64 known_ids(const Dictionary& cells, const IdList& known) {
  u64 count = 0;
  for (u32 code = 1; code < cells.size(); ++code)
    count += known.find(cells.text(code)) != IdList::kAbsent ? 1 : 0;
  return count;
}

/// Those of the column, or of the only one.
std::vector<std::string> ids_in_column(const Input& input, const std::string& column,
                                       const IdList& known, const LogFormat& log, Threads& threads,
                                       Notes& notes) {
  const ChosenColumns read(
      input, {{column}}, log, threads, [&](Scanner& scanner, ColumnRoles& roles) {
        const u32 index =
            roles.columns.size() == 1 ? 0 : scanner.origin().index_of(column, "is needed");
        roles.columns[index].type = CellType::id;
      });
  notes = read.notes;
  const RowOrigin& origin = read.origin;
  const std::string& name = read.table.columns[0].plan.name;
  IdList distinct(log.rules);
  if (origin.has_header && !input.source().read.header && !origin.columns.find(column)) {
    // Nothing tells a first id from a header, unless the model knows it.
    if (known.find(name) != IdList::kAbsent) {
      distinct.add(name);
    } else {
      notes.push_back(fmt::format("{}: took {} for a header; if it is an id, give --no-header",
                                  origin.name, shown(name)));
    }
  }
  const Dictionary& cells = read.table.columns[0].dictionary;
  for (u32 code = 1; code < cells.size(); ++code) distinct.add(cells.text(code));
  return distinct.texts();
}

std::vector<std::int32_t> codes_in(const RawTable& table, const RawColumn& column) {
  std::vector<std::int32_t> codes;
  for (const RawBlock& block : table.blocks)
    codes.insert(codes.end(), block.cells(column), block.cells(column) + block.rows);
  return codes;
}

CodedTexts::Meaning meaning_of(const StatedColumn& stated) {
  using enum CodedTexts::Meaning;
  if (stated.type == CellType::list) return stated.holds_floats ? floats : lists;
  if (stated.type == CellType::id) return ids;
  return stated.holds_numbers ? numbers : inferred;
}

}  // namespace

Input rereadable(const Source& source) {
  Input input(source);
  input.keep_streams("");
  for (const std::string& path : input.source().paths) refuse_other_kinds(path, Wanted::rows);
  return input;
}

bool is_log(const Input& input, const LogReading& reading, Threads& threads) {
  const RankingOptions& ids = reading.options.ranking;
  const Expectation expected{.names = {ids.user, ids.item},
                             .columns = reading.earlier.columns,
                             .rules = reading.earlier.rules,
                             .needed = ColumnNames({ids.user, ids.item}),
                             .layout = reading.earlier.layout};
  Notes unheard;
  try {
    Scanner scanner(input, expected, threads, unheard);
    // JSON Lines have every column that is expected, with or without values.
    return scanner.origin().columns.find(ids.item) && scanner.origin().columns.find(ids.user) &&
           !scanner.sample(ids.user, "", MissingCells()).empty();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io || error.code() == ErrorCode::cancelled) throw;
    return false;
  }
}

Log read_log(Source source, const LogReading& reading, IdList& users, IdList& items,
             Threads& threads, Notes& notes) {
  if (!source.read.missing) source.read.missing = reading.options.read.missing;
  return read_log(rereadable(source), reading, users, items, threads, notes);
}

Log read_log(const Input& input, const LogReading& reading, IdList& users, IdList& items,
             Threads& threads, Notes& notes) {
  const TrainOptions& options = reading.options;
  std::vector<std::string> names{options.ranking.user, options.ranking.item, options.columns.weight,
                                 reading.is_test ? reading.by : options.columns.split_by};
  if (reading.takes_times) names.push_back(options.columns.split_by);
  std::erase(names, "");
  const ChosenColumns read(
      input, {.names = names, .columns = reading.earlier.columns, .needed = ColumnNames(names)},
      reading.earlier, threads, [&](Scanner& scanner, ColumnRoles& roles) {
        choose_log_columns(reading, MissingCells(input.source().read.missing), scanner, roles);
      });
  notes.insert(notes.end(), read.notes.begin(), read.notes.end());

  Log log{read.origin.name, reading.earlier};
  if (const u64 skipped = add_log_rows(read, options, users, items, log); skipped > 0)
    notes.push_back(
        fmt::format("{}: skipped {} with no user or no item", log.name, counted(skipped, "row")));
  if (log.rows.empty())
    fail(ErrorCode::bad_input, "{} has no row with both a user and an item", log.name);

  LogFormat& format = log.format;
  format.columns = read.origin.columns.all();
  format.layout = read.table.layout;
  if (format.layout.encoding.empty()) format.layout.encoding = reading.earlier.layout.encoding;
  for (const RawColumn& column : read.table.columns) {
    if (const std::optional<bool> choice = Conventions(read.table.columns).choose(column))
      format.conventions[column.plan.name] = *choice;
  }
  for (const std::string& word : std::vector(MissingCells().words())) {
    if (users.find(word) != IdList::kAbsent || items.find(word) != IdList::kAbsent)
      format.marker_ids.insert(word);
  }
  return log;
}

std::vector<std::string> read_ids(const Input& input, const std::string& column,
                                  const IdList& known, const LogFormat& log, Threads& threads,
                                  Notes& notes) {
  // An id may hold a space or a comma, so whole lines come first, if the model knows any of them.
  const auto is_known = [&](const std::string& id) { return known.find(id) != IdList::kAbsent; };
  try {
    if (input.source().read.separator.empty()) {
      auto ids = ids_in_column(input.with_separator("tab"), column, known, log, threads, notes);
      if (std::ranges::any_of(ids, is_known)) return ids;
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io || error.code() == ErrorCode::cancelled) throw;
  }
  return ids_in_column(input, column, known, log, threads, notes);
}

SideFile read_side_file(const Source& source, const std::string& id_column, const IdList& known,
                        const LogFormat& log, Threads& threads, Notes& notes) {
  const auto [origin, table, told] = ChosenColumns(rereadable(source), {{id_column}}, log, threads,
                                                   [](Scanner&, ColumnRoles& roles) {
                                                     for (ColumnRole& role : roles.columns)
                                                       role.type = CellType::id;
                                                   });
  notes.insert(notes.end(), told.begin(), told.end());
  SideFile file{origin.name, {.decimal = source.read.decimal}, log.rules};
  u32 id_index = origin.has_header ? origin.index_of(id_column, "joins it to the log") : 0;
  if (table.rows == 0) fail(ErrorCode::bad_input, "{} has no rows of data", file.name);
  if (!origin.has_header) {
    const auto merit = [&](const RawColumn& column) {
      return std::pair(known_ids(column.dictionary, known), column.plan.name == id_column);
    };
    id_index = std::ranges::max_element(table.columns, {}, merit) - table.columns.begin();
    notes.push_back(fmt::format("{} has no header, and its column {} has the log's ids", file.name,
                                origin.columns.all()[id_index]));
  }
  file.id_column = origin.columns.all()[id_index];

  IdList seen(log.rules);
  const RawColumn& ids = table.columns[id_index];
  for (const std::int32_t code : codes_in(table, ids)) {
    const std::string_view id = ids.dictionary.text(static_cast<u32>(code));
    const u64 row = file.ids.size();
    if (id.empty())
      fail(ErrorCode::bad_input, "{} has no {} in data row {}", file.name, id_column, row + 1);
    if (const u32 first = seen.add(id); first != row) {
      fail(ErrorCode::bad_input,
           "{} has the {} {} twice, in data rows {} and {}; it needs one row for each", file.name,
           id_column, shown(id), first + 1, row + 1);
    }
    file.ids.emplace_back(id);
  }
  for (u32 index = 0; index < table.columns.size(); ++index) {
    if (index == id_index) continue;
    const RawColumn& column = table.columns[index];
    CodedTexts cells{codes_in(table, column), {}, meaning_of(origin.stated_of(index))};
    for (u32 code = 0; code < column.dictionary.size(); ++code)
      cells.texts.emplace_back(column.dictionary.text(code));
    file.columns.push_back({column.plan.name, std::move(cells)});
  }
  return file;
}

}  // namespace weft
