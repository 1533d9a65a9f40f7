#include "weft/models/ranking/log_reader.h"

#include <algorithm>

#include "weft/data/infer/conventions.h"
#include "weft/data/infer/scanner.h"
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

ReadPlan plan_of_ids(const Source& source, const std::vector<std::string>& columns) {
  ReadPlan plan{.missing = MissingCells(source.read.missing)};
  for (const std::string& name : columns) plan.columns.push_back({name});
  return plan;
}

ReadPlan plan_of_log(const Source& source, const LogColumns& names, Scanner& scanner) {
  const RowOrigin& origin = scanner.origin();
  require(
      origin.index_of(names.user, "--user names") != origin.index_of(names.item, "--item names"),
      "--user and --item both name the column {}", shown(names.user));
  ReadPlan plan = plan_of_ids(source, {names.user, names.item});
  if (!names.weight.empty()) {
    origin.index_of(names.weight, "--weight names");
    plan.weight = plan.columns.size();
    plan.columns.push_back({names.weight, CellType::number});
    give_decimal_mark(plan.columns.back(), source, origin);
  }
  if (names.time.empty()) return plan;
  const Sample sample = scanner.sample(names.time, "--split-by names", plan.missing);
  ColumnPlan& time = plan.columns.emplace_back(ColumnPlan{names.time, CellType::precise});
  if (!evidence_of(sample, CellType::number).mostly_words()) {
    give_decimal_mark(time, source, origin);
    return plan;
  }
  time.type = CellType::date;
  if (const Evidence dates = evidence_of(sample, CellType::date); dates.mostly_words()) {
    fail(ErrorCode::bad_input, "in ranking, --split-by takes dates or numbers, but {} has {}",
         shown(names.time), dates.words.example());
  }
  for (const std::string& entry : names.dates) {
    const auto [name, month_first] = date_entry(entry, origin);
    if (origin.columns.find(name) == origin.columns.find(names.time)) time.given = month_first;
  }
  return plan;
}

/// Returns whether cells were read under another convention than the one that they have shown.
bool settle_log_conventions(const RawTable& table, ReadPlan& plan) {
  const Conventions conventions(table.columns);
  bool changed = false;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    const RawColumn& column = table.columns[index];
    const std::optional<bool> choice = conventions.choose(column);
    if (!choice && column.evidence.ambiguous.count > 0) fail_ambiguous(column);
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

void add_log_rows(const RawTable& table, bool is_timed, IdList& users, IdList& items, Log& log) {
  IdPlaces user_place(table.columns[0].dictionary, users);
  IdPlaces item_place(table.columns[1].dictionary, items);
  log.rows.reserve(table.rows);
  for (const RawBlock& block : table.blocks) {
    for (u64 row = 0; row < block.rows; ++row) {
      const u32 user = block.cells(table.columns[0])[row];
      const u32 item = block.cells(table.columns[1])[row];
      if (user == 0 || item == 0) continue;
      LogRow& added = log.rows.emplace_back(LogRow{user_place(user), item_place(item)});
      if (table.plan.weight)
        added.weight = static_cast<float>(block.value(table.columns[*table.plan.weight], row));
      if (is_timed) added.time = block.value(table.columns.back(), row);
      if (std::isnan(added.time)) added.time = std::numeric_limits<double>::lowest();
    }
  }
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

Log read_log(const Source& source, const LogColumns& names, IdList& users, IdList& items,
             Threads& threads, Notes& notes) {
  Expectation expected{.names = {names.user, names.item, names.weight, names.time}};
  std::erase(expected.names, "");
  expected.needed = ColumnNames(expected.names);
  Log log;
  read_steadily(source, [&](const Input& input) {
    std::optional<ReadPlan> plan;
    for (bool is_first = true;; is_first = false) {
      Notes told;
      Scanner scanner(input, expected, threads, told);
      if (is_first) plan = plan_of_log(input.source(), names, scanner);
      scanner.skip_weightless_rows(names.weight);
      const RawTable table = scan_all(scanner, *plan);
      if (settle_log_conventions(table, *plan) && is_first) continue;
      review_reading(table, true, told);
      log = {scanner.origin().name, scanner.origin().columns.all()};
      add_log_rows(table, !names.time.empty(), users, items, log);
      if (log.rows.empty())
        fail(ErrorCode::bad_input, "{} has no row with both a user and an item", log.name);
      if (log.rows.size() < table.rows) {
        told.push_back(fmt::format("{}: skipped {} with no user or no item", log.name,
                                   counted(table.rows - log.rows.size(), "row")));
      }
      notes.insert(notes.end(), told.begin(), told.end());
      return;
    }
  });
  return log;
}

std::vector<std::string> read_ids(const Source& source, const std::string& column,
                                  const IdList& known, Threads& threads, Notes& notes) {
  std::vector<std::string> ids;
  read_steadily(source, [&](const Input& input) {
    Scanner scanner(input, {.names = {column}}, threads, notes);
    const RowOrigin& origin = scanner.origin();
    const bool is_lone = origin.columns.all().size() == 1;
    const std::string name =
        origin.columns.all()[is_lone ? 0 : origin.index_of(column, "is needed")];
    const RawTable table = scan_all(scanner, plan_of_ids(source, {name}));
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
    for (u32 index = 0; index < distinct.size(); ++index) ids.emplace_back(distinct.text(index));
  });
  return ids;
}

SideFile read_side_file(const Source& source, const std::string& id_column, Threads& threads,
                        Notes& notes) {
  SideFile file{.read = {.decimal = source.read.decimal}};
  read_steadily(source, [&](const Input& input) {
    Scanner scanner(input, {.names = {id_column}}, threads, notes);
    const RowOrigin& origin = scanner.origin();
    file.name = origin.name;
    const u32 id_index = origin.index_of(id_column, "joins it to the log");
    const RawTable table = scan_all(scanner, plan_of_ids(source, origin.columns.all()));
    review_reading(table, true, notes);
    if (table.rows == 0) fail(ErrorCode::bad_input, "{} has no rows of data", file.name);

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
