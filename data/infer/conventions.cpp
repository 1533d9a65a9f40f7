#include "weft/data/infer/conventions.h"

#include "weft/support/fail.h"

namespace weft {
namespace {

std::optional<bool> majority(u64 usual, u64 other) {
  return usual + other == 0 ? std::nullopt : std::optional(other > usual);
}

std::string convention_flag(const RawColumn& column) {
  if (column.plan.type != CellType::date) return "--decimal . or --decimal ,";
  return fmt::format("--dates {0}=dmy or --dates {0}=mdy", column.plan.name);
}

void review_column(const RawColumn& column, bool is_required, Notes& notes) {
  const Evidence& evidence = column.evidence;
  const std::string name = shown(column.plan.name);
  const char* kind = column.plan.type == CellType::date ? "date" : "number";
  const Tally& clashes = column.plan.other_convention ? evidence.only_usual : evidence.only_other;
  if (clashes.count > 0) {
    const std::string message = fmt::format("column {} has {} written another way, such as {}",
                                            name, counted(clashes.count, kind), clashes.example());
    if (is_required || 100 * clashes.count > evidence.values + 100 ||
        clashes.count == evidence.values) {
      fail(ErrorCode::bad_input, "{}. Write them all one way, and check {}", message,
           convention_flag(column));
    }
    notes.push_back(message + "; read as missing");
  }
  if (evidence.words.count > evidence.values && !evidence.only_placeholders()) {
    fail(
        ErrorCode::bad_input,
        "column {} should hold {}s, but most cells are like {}. If that means no value, list it in "
        "--missing",
        name, kind, evidence.words.example());
  }
  if (evidence.words.count > 0) {
    notes.push_back(fmt::format(
        "column {} holds {}s, so {} such as {} counted as missing (see --categorical and "
        "--missing)",
        name, kind, counted(evidence.words.count, "other cell"), evidence.words.example()));
  }
  if (std::popcount(evidence.currencies) > 1) {
    notes.push_back(fmt::format("column {} mixes currencies, which are not converted", name));
  }
  if (column.plan.other_convention && column.plan.type != CellType::date) {
    notes.push_back(fmt::format("column {} has decimal commas (see --decimal)", name));
  }
}

}  // namespace

Evidence sample_evidence(Scanner& scanner, const std::string& column, const char* wanted_by,
                         const MissingCells& missing, bool as_dates, bool dates_expected) {
  Evidence evidence;
  scanner.sample(column, wanted_by, [&](std::string_view cell, const CellPlace& place) {
    if (missing.contains(cell)) return;
    as_dates ? evidence.add(cell, read_date(cell, dates_expected), place)
             : evidence.add_number(cell, place);
  });
  return evidence;
}

Conventions::Conventions(const ReadOptions& options, std::span<const RawColumn> columns) {
  if (!options.decimal.empty()) given_comma_ = options.decimal == ",";
  u64 points = 0;
  u64 commas = 0;
  for (const RawColumn& column : columns) {
    if (column.plan.has_ids() || column.plan.type == CellType::date) continue;
    points += column.evidence.only_usual.count;
    commas += column.evidence.only_other.count;
  }
  file_comma_ = majority(points, commas);
}

std::optional<bool> Conventions::choose(const RawColumn& column,
                                        std::optional<bool> month_first) const {
  const Evidence& evidence = column.evidence;
  const auto own = majority(evidence.only_usual.count, evidence.only_other.count);
  const bool clear = evidence.ambiguous.count == 0;
  if (column.plan.has_ids()) return false;
  if (column.plan.type == CellType::date) {
    if (own) return own;
    return clear ? month_first.value_or(false) : month_first;
  }
  if (given_comma_) return given_comma_;
  if (own || clear) return own.value_or(false);
  if (file_comma_) return file_comma_;
  // With nothing to go on, 1.234 is what nearly everyone means by it, but 1,234 is not.
  if (evidence.ambiguous.text.find(',') == std::string::npos) return false;
  return std::nullopt;
}

bool Conventions::may_group_with_points(const RawColumn& column) const {
  const Evidence& evidence = column.evidence;
  return column.plan.type == CellType::number && !given_comma_ && !file_comma_ &&
         evidence.ambiguous.count > 0 && evidence.ambiguous.count < evidence.values;
}

void fail_ambiguous(const RawColumn& column) {
  const Evidence& evidence = column.evidence;
  const Tally& doubtful = evidence.ambiguous.count > 0   ? evidence.ambiguous
                          : column.plan.other_convention ? evidence.only_usual
                                                         : evidence.only_other;
  fail(ErrorCode::bad_input, "column {} is ambiguous: in {}, {}. Give {}", shown(column.plan.name),
       doubtful.example(),
       column.plan.type == CellType::date ? "the day or the month may come first"
                                          : "the mark may be a decimal one or group thousands",
       convention_flag(column));
}

void review_reading(const RawTable& table, const ReadOptions& options, Notes& notes) {
  for (const auto& [what, oddity] : table.oddities) {
    notes.push_back(fmt::format("{}: {}{}", oddity.first_place, what,
                                oddity.count > 1 ? ", as also further on" : ""));
  }
  if (const Tally& skipped = table.rows_without_target; skipped.count > 0) {
    notes.push_back(fmt::format("skipped {} with no target, starting with {}",
                                counted(skipped.count, "row"), skipped.example()));
  }
  const Conventions conventions(options, table.columns);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const RawColumn& column = table.columns[i];
    if (column.plan.has_ids()) continue;
    review_column(column, i == table.plan.target || i == table.plan.weight, notes);
    if (conventions.may_group_with_points(column)) {
      notes.push_back(fmt::format(
          "column {} mixes whole numbers with ones like {}, read as fractions. If the point groups "
          "thousands, give --decimal ,",
          shown(column.plan.name), column.evidence.ambiguous.example()));
    }
  }
}

}  // namespace weft
