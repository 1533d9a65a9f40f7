#include "weft/data/infer/column_roles.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "weft/data/limits.h"
#include "weft/data/read/formats.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::pair<std::string, std::string> name_and_value(const std::string& entry,
                                                   const RowOrigin& origin) {
  const size_t equals = entry.rfind('=', entry.size() - 2);
  if (equals == std::string::npos || origin.columns.find(entry)) return {entry, ""};
  return {entry.substr(0, equals), entry.substr(equals + 1)};
}

class RoleAssigner {
 public:
  explicit RoleAssigner(const RowOrigin& origin) : origin_(origin) {
    roles_.names = origin.columns;
    roles_.columns.resize(origin.columns.all().size());
  }

  ColumnRoles assign(const ColumnOptions& options) {
    roles_.targets = assign_target_roles(options, origin_);
    if (!options.weight.empty()) roles_.weight = index_of(options.weight, "--weight");
    const auto own_weight = origin_.is_sparse ? origin_.columns.find(kSparseWeight) : std::nullopt;
    if (!roles_.weight && own_weight && !roles_.is_target(*own_weight) &&
        std::ranges::count(options.ignore, kSparseWeight) == 0)
      roles_.weight = own_weight;
    require(!roles_.weight || !roles_.is_target(*roles_.weight), "--weight cannot be the target");

    for (const auto& name : options.ignore) {
      if (!date_part_in(name)) feature(name, "--ignore").ignored = true;
    }
    if (!options.split_by.empty()) {
      ColumnRole& role = unless_answer(options.split_by, "--split-by");
      role.only_splits = std::exchange(role.ignored, false);
      roles_.split_by = origin_.columns.all()[index_of(options.split_by, "--split-by")];
    }
    choose_date_parts(options);
    for (const auto& name : options.categorical) {
      // An entry that is spelt like --target stands for all the targets.
      const bool is_several = name == options.target && roles_.targets.each.size() > 1;
      for (const std::string& each : is_several ? split_list(name) : std::vector{name})
        declare(each, CellType::id, "--categorical").is_categorical = true;
    }
    for (const auto& name : options.numeric) declare(name, CellType::number, "--numeric");
    for (const auto& entry : options.dates) {
      const auto [name, month_first] = date_entry(entry, origin_);
      declare(name, CellType::date, "--dates").month_first = month_first;
    }
    for (const auto& entry : options.multi_valued) {
      const auto [name, separator] = name_and_value(entry, origin_);
      ColumnRole& role = declare(name, CellType::list, "--multi-valued");
      if (!separator.empty()) role.separator = separator == "space" ? " " : separator;
    }
    for (const auto& name : options.text) {
      feature(name, "--text");
      declare(name, CellType::id, "--text").is_text = true;
    }
    for (const auto& entry : options.cross) add_cross(entry);
    for (const auto& entry : options.share) add_share(entry);

    for (u32 i = 0; i < origin_.stated.size(); ++i) {
      ColumnRole& role = roles_.columns[i];
      const auto type = origin_.stated[i].type;
      role.is_categorical |= role.shares || (type == CellType::id && !role.is_text);
      // Of a target's stated types, only that of lists settles its task.
      const TargetRole* const target = roles_.targets.of(i);
      if (!role.type && (target == nullptr || (type == CellType::list && !target->task)) &&
          (!role.shares || type == CellType::list || type == CellType::id))
        role.type = type;
    }
    if (origin_.is_sparse) {
      for (ColumnRole& role : roles_.columns) role.pooling = Pooling::sum;
    }
    apply(options.pooling, "--pooling", CellType::list, [](ColumnRole& role, const auto& value) {
      require(is_one_of(value, "sum mean sqrtn"), "--pooling must be sum, mean or sqrtn, not {}",
              shown(value));
      role.pooling = value == "sum"    ? Pooling::sum
                     : value == "mean" ? Pooling::mean
                                       : Pooling::sqrtn;
    });
    apply(options.min_count, "--min-count", CellType::id, [](ColumnRole& role, const auto& value) {
      role.min_count = positive_count(value, "--min-count");
    });
    apply(take_cross_buckets(options.hash_buckets), "--hash-buckets", CellType::id,
          [](ColumnRole& role, const auto& value) {
            const u64 buckets = positive_count(value, "--hash-buckets");
            // A text's words need its cells, and their vocabulary has a limit of its own.
            role.hash_buckets = role.is_text ? 0 : buckets;
          });
    return std::move(roles_);
  }

 private:
  static u64 positive_count(std::string_view text, const char* flag) {
    const u64 count = parse_count(trimmed(text)).value_or(0);
    require(count > 0 && count < kMaxTableRows, "{} needs a whole number from 1 to {}, not {}",
            flag, kMaxTableRows - 1, shown(text));
    return count;
  }

  u32 index_of(std::string_view name, const char* flag) const {
    return origin_.index_of(name, fmt::format("{} names", flag));
  }

  ColumnRole& unless_answer(std::string_view name, const char* flag) {
    const u32 index = index_of(name, flag);
    require(!roles_.is_target(index) && index != roles_.weight, "{} cannot name {}: it is the {}",
            flag, shown(name), roles_.is_target(index) ? "target" : "weight");
    return roles_.columns[index];
  }

  ColumnRole& feature(std::string_view name, const char* flag) {
    ColumnRole& role = unless_answer(name, flag);
    require(!role.ignored || flag == std::string_view("--ignore"),
            "{} names {}, but so does --ignore", flag, shown(name));
    role.required = true;
    return role;
  }

  ColumnRole& declare(std::string_view name, CellType type, const char* flag) {
    const u32 index = index_of(name, flag);
    const bool types_target = roles_.is_target(index) && type != CellType::date;
    ColumnRole& role = types_target ? roles_.columns[index] : feature(name, flag);
    require(role.type.value_or(type) == type,
            "{} names {}, but another option gives it another type", flag, shown(name));
    role.type = type;
    return role;
  }

  /// Applies the bare values to every column, then the NAME=VALUE entries.
  template <class Set>
  void apply(const std::vector<std::string>& entries, const char* flag, CellType implied,
             const Set& set) {
    for (const bool bare : {true, false}) {
      for (const std::string& entry : entries) {
        const size_t equals = entry.rfind('=');
        if (bare && equals == std::string::npos) {
          for (ColumnRole& role : roles_.columns) set(role, entry);
        } else if (!bare && equals != std::string::npos) {
          const std::string name = entry.substr(0, equals);
          ColumnRole& role = feature(name, flag);
          require(!role.is_text || flag != std::string_view("--hash-buckets"),
                  "--hash-buckets cannot name {}, as --text does; --min-count limits its terms",
                  shown(name));
          if (role.type != CellType::list && (implied == CellType::list || !role.shares))
            declare(name, implied, flag);
          set(role, entry.substr(equals + 1));
        }
      }
    }
  }

  /// Of NAME.PART, unless a column is called so.
  std::optional<size_t> date_part_in(const std::string& name) const {
    const size_t dot = name.rfind('.');
    if (dot == std::string::npos || origin_.columns.find(name)) return std::nullopt;
    const auto part = std::ranges::find(kDatePartNames, name.substr(dot + 1));
    if (part == kDatePartNames.end()) return std::nullopt;
    return part - kDatePartNames.begin();
  }

  void choose_date_parts(const ColumnOptions& options) {
    apply(options.date_parts, "--date-parts", CellType::date,
          [](ColumnRole& role, const auto& all) {
            role.ignored_parts.fill(true);
            for (const std::string& name : split_text(all, "+")) {
              const auto part = std::ranges::find(kDatePartNames, name);
              require(part != kDatePartNames.end(),
                      "--date-parts takes time, month, day, weekday and hour, joined by +, not {}",
                      shown(name));
              role.ignored_parts[part - kDatePartNames.begin()] = false;
            }
          });
    for (const std::string& name : options.ignore) {
      if (const auto part = date_part_in(name)) {
        declare(name.substr(0, name.rfind('.')), CellType::date, "--ignore").ignored_parts[*part] =
            true;
      }
    }
  }

  std::vector<std::string> cross_inputs(const std::string& entry, const char* flag) {
    std::vector<std::string> inputs = split_text(entry, "*");
    for (std::string& input : inputs) {
      const bool is_part = date_part_in(input).value_or(0) > 0;
      const std::string column = is_part ? input.substr(0, input.rfind('.')) : input;
      feature(column, flag);
      input = origin_.columns.all()[index_of(column, flag)] + input.substr(column.size());
    }
    return inputs;
  }

  void add_cross(const std::string& entry) {
    CrossRole cross{"", cross_inputs(entry, "--cross")};
    require(cross.inputs.size() > 1, "--cross takes columns joined by *, as in user*item, not {}",
            shown(entry));
    cross.name = fmt::format("{}", fmt::join(cross.inputs, "*"));
    require(std::ranges::count(roles_.crosses, cross.name, &CrossRole::name) == 0,
            "--cross names {} twice", shown(entry));
    roles_.crosses.push_back(std::move(cross));
  }

  /// Applies the entries that are for crosses, and returns the others.
  std::vector<std::string> take_cross_buckets(const std::vector<std::string>& entries) {
    std::vector<std::string> others;
    for (const std::string& entry : entries) {
      const auto [name, value] = name_and_value(entry, origin_);
      if (name.find('*') == std::string::npos || origin_.columns.find(name)) {
        others.push_back(entry);
        continue;
      }
      const auto cross = std::ranges::find(roles_.crosses, cross_inputs(name, "--hash-buckets"),
                                           &CrossRole::inputs);
      require(cross != roles_.crosses.end(), "--hash-buckets names {}, but --cross does not",
              shown(name));
      cross->hash_buckets = positive_count(value, "--hash-buckets");
    }
    return others;
  }

  void add_share(const std::string& entry) {
    std::vector<std::string> group = split_text(entry, "+");
    require(group.size() > 1, "--share takes columns joined by +, as in origin+dest, not {}",
            shown(entry));
    for (std::string& name : group) {
      ColumnRole& role = feature(name, "--share");
      if (role.type && role.type != CellType::list) declare(name, CellType::id, "--share");
      name = origin_.columns.all()[index_of(name, "--share")];
      require(!std::exchange(role.shares, true), "--share names {} twice", shown(name));
    }
    roles_.shares.push_back(std::move(group));
  }

  const RowOrigin& origin_;
  ColumnRoles roles_;
};

}  // namespace

Expectation expectation_of(const ColumnOptions& options) {
  std::vector<std::string> targets = split_list(options.target);
  std::erase(targets, "");
  std::set<std::string> names(targets.begin(), targets.end());
  names.insert(options.weight);
  // It may be one name with a comma in it.
  if (!std::ranges::all_of(targets, is_positional_name)) names.insert(options.target);
  for (const auto* list : {&options.categorical, &options.numeric, &options.ignore, &options.text})
    names.insert(list->begin(), list->end());
  names.erase("");

  std::set<std::string> mentioned = {options.split_by};
  for (const auto* list :
       {&options.dates, &options.multi_valued, &options.pooling, &options.min_count,
        &options.hash_buckets, &options.cross, &options.share, &options.date_parts}) {
    for (const std::string& entry : *list) {
      mentioned.insert(entry);
      const auto pieces =
          split_text(entry.substr(0, entry.rfind('=')), list == &options.share ? "+" : "*");
      mentioned.insert(pieces.begin(), pieces.end());
    }
  }
  std::vector<std::string> ignored = options.ignore;
  std::erase_if(ignored, [splits = ColumnNames({options.split_by})](const std::string& name) {
    return splits.find(name).has_value();
  });
  return {.names = {names.begin(), names.end()},
          .targets = targets,
          .weight = options.weight,
          .ignored = ColumnNames(ignored),
          .mentioned = ColumnNames({mentioned.begin(), mentioned.end()})};
}

std::pair<std::string, std::optional<bool>> date_entry(const std::string& entry,
                                                       const RowOrigin& origin) {
  const auto [name, order] = name_and_value(entry, origin);
  require(order.empty() || is_one_of(order, "dmy mdy"),
          "--dates takes NAME, NAME=dmy or NAME=mdy, not {}", shown(entry));
  return {name, order.empty() ? std::nullopt : std::optional(order == "mdy")};
}

ColumnRoles assign_roles(const ColumnOptions& options, const RowOrigin& origin) {
  return RoleAssigner(origin).assign(options);
}

}  // namespace weft
