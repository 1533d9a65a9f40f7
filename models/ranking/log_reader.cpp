#include "weft/models/ranking/log_reader.h"

#include <algorithm>

#include "weft/data/infer/column_types.h"
#include "weft/data/infer/conventions.h"
#include "weft/data/infer/scanner.h"
#include "weft/models/ranking/histories.h"
#include "weft/support/fail.h"
#include "weft/support/file_kinds.h"
#include "weft/support/file_watch.h"

namespace weft {
namespace {

/// Runs `read` on an input that holds rows, can be read again, and stays as it is meanwhile.
void read_steadily(const Source& source, FunctionRef<void(const Input&)> read) {
  Input input(source);
  input.keep_streams("");
  for (const std::string& path : input.source().paths) refuse_other_kinds(path, Wanted::rows);
  read_unchanged(input.source().paths, [&] { read(input); });
}

RawTable scan_all(Scanner& scanner, const ReadPlan& plan) {
  RawTable table(plan, std::make_shared<PageStore>());
  while (scanner.scan(table)) {
  }
  for (const RawColumn& column : table.columns) check_text(column);
  return table;
}

/// A word such as NA is an id where a source has nulls, and where it was one in training.
ReadPlan plan_of_ids(const std::optional<std::vector<std::string>>& missing, const LogFormat& log,
                     const RowOrigin& origin, const std::vector<std::string>& columns) {
  std::vector<std::string> words = MissingCells(missing).words();
  const bool has_nulls = origin.has_nulls && log.rules >= ReadingRules::schema4;
  std::erase_if(words, [&](const std::string& word) {
    return !missing && (has_nulls || log.marker_ids.contains(word));
  });
  ReadPlan plan{.missing = MissingCells(words), .rules = log.rules};
  for (const std::string& name : columns) plan.columns.push_back({name});
  return plan;
}

ColumnPlan plan_of_times(const Source& source, const ColumnOptions& names, Scanner& scanner,
                         const ReadPlan& plan) {
  const RowOrigin& origin = scanner.origin();
  const Sample sample = scanner.sample(names.split_by, "--split-by names", plan.missing);
  ColumnPlan time{names.split_by, CellType::precise};
  if (!evidence_of(sample, CellType::number).mostly_words()) {
    give_decimal_mark(time, source, origin);
    return time;
  }
  time.type = CellType::date;
  if (plan.rules >= ReadingRules::schema4) time.zone.emplace();
  if (const Evidence dates = evidence_of(sample, CellType::date); dates.mostly_words()) {
    fail(ErrorCode::bad_input, "in ranking, --split-by takes dates or numbers, but {} has {}",
         shown(time.name), dates.words.example());
  }
  for (const std::string& entry : names.dates) {
    const auto [name, month_first] = date_entry(entry, origin);
    if (origin.columns.find(name) == origin.columns.find(time.name)) time.given = month_first;
  }
  return time;
}

/// The user, the item, and then any weight and any time.
ReadPlan plan_of_log(const Source& source, const LogReading& reading, Scanner& scanner) {
  const TrainOptions& options = reading.options;
  const RowOrigin& origin = scanner.origin();
  const u32 user = origin.index_of(options.ranking.user, "--user names");
  const u32 item = origin.index_of(options.ranking.item, "--item names");
  require(user != item, "--user and --item both name the column {}", shown(options.ranking.user));
  if (origin.stated_of(user).type == CellType::list) {
    fail(ErrorCode::bad_input, "{} has lists in column {}, and a row needs one user", origin.name,
         shown(options.ranking.user));
  }
  ReadPlan plan =
      plan_of_ids(source.read.missing ? source.read.missing : options.read.missing, reading.earlier,
                  origin, {options.ranking.user, options.ranking.item});
  ColumnPlan& items = plan.columns.back();
  // An id may well hold a bar, so only lists that are stated or in brackets are taken unasked.
  const Sample sample = scanner.sample(items.name, "--item names", plan.missing);
  if (origin.stated_of(item).type == CellType::list ||
      (!sample.empty() && sample[0].text.starts_with('[') && holds_lists(sample, plan.rules)))
    items.separator = "|";
  for (const std::string& entry : options.columns.multi_valued) {
    if (entry == items.name) items.separator = "|";
    if (entry.starts_with(items.name + "=")) items.separator = entry.substr(items.name.size() + 1);
  }
  if (items.separator == "space") items.separator = " ";
  if (!items.separator.empty()) items.type = CellType::list;

  const std::string& weight = options.columns.weight;
  if (!weight.empty() && (!reading.is_test || origin.columns.find(weight))) {
    origin.index_of(weight, "--weight names");
    plan.weight = plan.columns.size();
    give_decimal_mark(plan.columns.emplace_back(ColumnPlan{weight, CellType::number}), source,
                      origin);
  }
  if (!options.columns.split_by.empty() && !reading.is_test)
    plan.columns.push_back(plan_of_times(source, options.columns, scanner, plan));
  for (ColumnPlan& column : plan.columns) {
    const auto earlier = reading.earlier.conventions.find(column.name);
    if (earlier != reading.earlier.conventions.end()) column.remembered = earlier->second;
  }
  if (!reading.by.empty())
    plan.keep = {origin.columns.all()[origin.index_of(reading.by, "--by names")]};
  return plan;
}

/// Returns whether cells were read under another convention than the one that they have shown.
bool settle_log_conventions(const RawTable& table, ReadPlan& plan, LogFormat& format) {
  const Conventions conventions(table.columns);
  bool changed = false;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    const RawColumn& column = table.columns[index];
    const std::optional<bool> choice = conventions.choose(column);
    if (!choice && column.evidence.ambiguous.count > 0) fail_ambiguous(column);
    if (choice && column.plan.has_values()) format.conventions[column.plan.name] = *choice;
    changed |= choice.value_or(false) != column.plan.other_convention;
    plan.columns[index].other_convention = choice.value_or(false);
  }
  return changed;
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
u64 add_log_rows(const RawTable& table, IdList& users, IdList& items, Log& log) {
  const RawColumn& chosen = table.columns[1];
  const bool is_timed = table.columns.size() > (table.plan.weight ? 3 : 2);
  IdPlaces user_place(table.columns[0].dictionary, users);
  IdPlaces item_place(chosen.dictionary, items);
  log.rows.reserve(table.rows);
  u64 skipped = 0;
  for (const RawBlock& block : table.blocks) {
    for (u64 row = 0; row < block.rows; ++row) {
      LogRow choice;
      if (table.plan.weight) {
        choice.weight =
            std::max(static_cast<float>(block.value(table.columns[2], row)), kLeastWeight);
      }
      if (is_timed) choice.time = block.instant(table.columns.back(), row);
      if (std::isnan(choice.time)) choice.time = std::numeric_limits<double>::lowest();
      if (!table.kept.empty())
        choice.group = log.groups.add(trimmed(table.kept[0][block.first_row + row]));
      const u32 user = block.cells(table.columns[0])[row];
      const u64 before = log.rows.size();
      for (const u32 item : chosen.plan.type == CellType::list
                                ? block.list(chosen, row)
                                : std::span<const u32>(block.cells(chosen) + row, 1)) {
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

Expectation expectation_of_log(const LogReading& reading) {
  const TrainOptions& options = reading.options;
  std::vector<std::string> names{options.ranking.user, options.ranking.item, options.columns.weight,
                                 reading.is_test ? reading.by : options.columns.split_by};
  std::erase(names, "");
  return {.names = names,
          .columns = reading.earlier.columns,
          .rules = reading.earlier.rules,
          .needed = ColumnNames(names),
          .layout = reading.earlier.layout};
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
  const Source& source = input.source();
  Scanner scanner(input, {.names = {column}, .rules = log.rules, .layout = log.layout}, threads,
                  notes);
  const RowOrigin& origin = scanner.origin();
  const bool is_lone = origin.columns.all().size() == 1;
  const std::string name = origin.columns.all()[is_lone ? 0 : origin.index_of(column, "is needed")];
  const RawTable table = scan_all(scanner, plan_of_ids(source.read.missing, log, origin, {name}));
  review_reading(table, false, notes);
  IdList distinct;
  if (is_lone && origin.has_header && !source.read.header && !origin.columns.find(column)) {
    // Nothing tells a first id from a header, unless the model knows it.
    if (known.find(name) != IdList::kAbsent) {
      distinct.add(name);
    } else {
      notes.push_back(fmt::format("{}: took {} for a header; if it is an id, give --no-header",
                                  origin.name, shown(name)));
    }
  }
  const Dictionary& cells = table.columns[0].dictionary;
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
  if (stated.type == CellType::list) return lists;
  if (stated.type == CellType::id) return ids;
  return stated.holds_numbers ? numbers : inferred;
}

}  // namespace

Log read_log(const Source& source, const LogReading& reading, IdList& users, IdList& items,
             Threads& threads, Notes& notes) {
  Log log{.format = reading.earlier};
  read_steadily(source, [&](const Input& input) {
    std::optional<ReadPlan> plan;
    for (bool is_first = true;; is_first = false) {
      Notes told;
      Scanner scanner(input, expectation_of_log(reading), threads, told);
      const std::string& weight = reading.options.columns.weight;
      if (!weight.empty() && scanner.origin().columns.find(weight))
        scanner.skip_weightless_rows(weight);
      if (is_first) plan = plan_of_log(input.source(), reading, scanner);
      const RawTable table = scan_all(scanner, *plan);
      if (settle_log_conventions(table, *plan, log.format) && is_first) continue;
      review_reading(table, true, told);
      log.name = scanner.origin().name;
      log.format.columns = scanner.origin().columns.all();
      log.format.layout = scanner.layout();
      if (log.format.layout.encoding.empty())
        log.format.layout.encoding = reading.earlier.layout.encoding;
      if (const u64 skipped = add_log_rows(table, users, items, log); skipped > 0) {
        told.push_back(fmt::format("{}: skipped {} with no user or no item", log.name,
                                   counted(skipped, "row")));
      }
      for (const std::string& word : std::vector(MissingCells().words())) {
        if (users.find(word) != IdList::kAbsent || items.find(word) != IdList::kAbsent)
          log.format.marker_ids.insert(word);
      }
      if (log.rows.empty())
        fail(ErrorCode::bad_input, "{} has no row with both a user and an item", log.name);
      notes.insert(notes.end(), told.begin(), told.end());
      return;
    }
  });
  return log;
}

std::vector<std::string> read_ids(const Source& source, const std::string& column,
                                  const IdList& known, const LogFormat& log, Threads& threads,
                                  Notes& notes) {
  std::vector<std::string> ids;
  read_steadily(source, [&](const Input& input) {
    // An id may hold a space or a comma, so whole lines come first, if the model knows any of them.
    if (source.read.separator.empty()) {
      Notes told;
      try {
        ids = ids_in_column(input.with_separator("tab"), column, known, log, threads, told);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::io) throw;
      }
      if (std::ranges::any_of(ids,
                              [&](const auto& id) { return known.find(id) != IdList::kAbsent; })) {
        notes.insert(notes.end(), told.begin(), told.end());
        return;
      }
    }
    ids = ids_in_column(input, column, known, log, threads, notes);
  });
  return ids;
}

SideFile read_side_file(const Source& source, const std::string& id_column, const IdList& known,
                        const LogFormat& log, Threads& threads, Notes& notes) {
  SideFile file{.read = {.decimal = source.read.decimal}, .rules = log.rules};
  read_steadily(source, [&](const Input& input) {
    Scanner scanner(input, {.names = {id_column}, .rules = log.rules, .layout = log.layout},
                    threads, notes);
    const RowOrigin& origin = scanner.origin();
    file.name = origin.name;
    u32 id_index = origin.has_header ? origin.index_of(id_column, "joins it to the log") : 0;
    const RawTable table =
        scan_all(scanner, plan_of_ids(source.read.missing, log, origin, origin.columns.all()));
    review_reading(table, true, notes);
    if (table.rows == 0) fail(ErrorCode::bad_input, "{} has no rows of data", file.name);
    if (!origin.has_header) {
      const auto merit = [&](const RawColumn& column) {
        return std::pair(known_ids(column.dictionary, known), column.plan.name == id_column);
      };
      id_index = std::ranges::max_element(table.columns, {}, merit) - table.columns.begin();
      notes.push_back(fmt::format("{} has no header, and its column {} has the log's ids",
                                  file.name, origin.columns.all()[id_index]));
    }
    file.id_column = origin.columns.all()[id_index];

    IdList seen;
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
  });
  return file;
}

}  // namespace weft
