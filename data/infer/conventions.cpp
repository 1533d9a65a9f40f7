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

void review_column(const RawColumn& column, bool is_required, bool is_training, Notes& notes) {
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
    notes.push_back(message + "; read that way");
  }
  const bool has_strays = !column.plan.with_number && evidence.words.count > 0;
  if (has_strays && !evidence.only_placeholders() &&
      evidence.words.count > std::max(evidence.values, column.plan.known_strays)) {
    fail(
        ErrorCode::bad_input,
        "column {} should hold {}s, but most cells are like {}. If that means no value, list it in "
        "--missing",
        name, kind, evidence.words.example());
  }
  if (has_strays) {
    const bool are_many =
        !evidence.only_placeholders() && 9 * evidence.words.count >= evidence.values;
    notes.push_back(fmt::format(
        "{}column {} holds {}s, so {} such as {} counted as missing (see {}--missing)",
        are_many ? kWarning : "", name, kind, counted(evidence.words.count, "other cell"),
        evidence.words.example(), is_training ? "--categorical and " : ""));
  }
  if (std::popcount(evidence.currencies) > 1) {
    notes.push_back(fmt::format("column {} mixes currencies, which are not converted", name));
  }
  if (column.plan.other_convention && column.plan.type != CellType::date &&
      column.plan.remembered != true && evidence.only_other.count + evidence.ambiguous.count > 0) {
    notes.push_back(fmt::format("column {} has decimal commas (see --decimal)", name));
  }
}

}  // namespace

Conventions::Conventions(std::span<const RawColumn> columns) {
  for (const RawColumn& column : columns) {
    if (!column.plan.has_values() || column.plan.is_written) continue;
    const Evidence& evidence = column.evidence;
    Votes& votes = votes_[column.plan.type == CellType::date];
    votes.usual += evidence.only_usual.count;
    votes.other += evidence.only_other.count;
    const auto own = majority(evidence.only_usual.count, evidence.only_other.count);
    if (own && column.plan.remembered)
      votes.unlike_training += own == column.plan.remembered ? -1 : 1;
  }
}

std::optional<bool> Conventions::choose(const RawColumn& column) const {
  const ColumnPlan& plan = column.plan;
  const Evidence& evidence = column.evidence;
  const Votes& votes = votes_[plan.type == CellType::date];
  if (!plan.has_values()) return std::nullopt;
  if (plan.given) return plan.given;
  if (const auto own = majority(evidence.only_usual.count, evidence.only_other.count)) return own;
  if (plan.remembered && votes.unlike_training <= 0) return plan.remembered;
  if (const auto others = majority(votes.usual, votes.other)) return others;
  // With nothing to go on, 1.234 is what nearly everyone means by it, but 1,234 is not.
  if (plan.type != CellType::date && evidence.ambiguous.count > 0 && !evidence.has_commas)
    return false;
  return std::nullopt;
}

bool Conventions::may_group_with_points(const RawColumn& column) const {
  const Evidence& evidence = column.evidence;
  return column.plan.type == CellType::number && !column.plan.given && !column.plan.remembered &&
         votes_[0].usual + votes_[0].other == 0 && evidence.ambiguous.count > 0 &&
         evidence.ambiguous.count < evidence.values;
}

void give_decimal_mark(ColumnPlan& plan, const Source& source, const RowOrigin& origin) {
  plan.is_written = origin.stated_of(origin.index_of(plan.name, "is needed")).holds_numbers;
  if (plan.is_written || !source.read.decimal.empty())
    plan.given = !plan.is_written && source.read.decimal == ",";
  // Text in a frame is taken to be written as its numbers are.
  if (source.frame && !plan.remembered) plan.remembered = false;
}

void check_text(const RawColumn& column) {
  if (column.bad_text.count == 0) return;
  fail(ErrorCode::bad_input,
       "{} is not valid text in column {}; correct it, or name the encoding with --encoding",
       column.bad_text.place, shown(column.plan.name));
}

void fail_ambiguous(const RawColumn& column) {
  const Evidence& evidence = column.evidence;
  fail(ErrorCode::bad_input, "column {} is ambiguous: in {}, {}. Give {}", shown(column.plan.name),
       evidence.ambiguous.example(),
       column.plan.type == CellType::date ? "the day or the month may come first"
                                          : "the mark may be a decimal one or group thousands",
       convention_flag(column));
}

void review_reading(const RawTable& table, bool is_training, Notes& notes) {
  for (const auto& [what, oddity] : table.oddities) {
    // A row that new data loses shifts the predictions after it.
    const std::string_view prefix = what.starts_with(kWarning) ? kWarning : "";
    notes.push_back(fmt::format("{}{}: {}", is_training ? "" : prefix, oddity.places(),
                                what.substr(prefix.size())));
  }
  if (const Tally& skipped = table.rows_without_target; skipped.count > 0) {
    notes.push_back(fmt::format("skipped {} with no target, starting with {}",
                                counted(skipped.count, "row"), skipped.example()));
  }
  const Conventions conventions(table.columns);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const RawColumn& column = table.columns[i];
    if (!column.plan.has_values()) continue;
    review_column(column, table.columns[i].is_target || i == table.plan.weight, is_training, notes);
    if (conventions.may_group_with_points(column)) {
      notes.push_back(fmt::format(
          "column {} mixes whole numbers with ones like {}, read as fractions. If the point groups "
          "thousands, give --decimal ,",
          shown(column.plan.name), column.evidence.ambiguous.example()));
    }
  }
}

}  // namespace weft
