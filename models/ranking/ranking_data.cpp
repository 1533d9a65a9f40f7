#include "weft/models/ranking/ranking_data.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// More would make a trial's score little surer, and cost as much as its training.
constexpr double kMostValidatedUsers = 12'000;

/// In the order that they came to be known.
enum class ChoiceSource : u32 { earlier_model, log, validation_file };

struct Choice {
  u32 item = 0;
  float weight = 0;
  double time = 0;
  ChoiceSource source = ChoiceSource::log;
  bool is_earlier = false;  ///< All its rows are the earlier model's.
};

/// The rows of all sources, to be brought together by user.
class ChoiceTable {
 public:
  void add(std::vector<LogRow> rows, ChoiceSource source) {
    parts_.emplace_back(std::move(rows), source);
  }

  /// Leaves each user with distinct items.
  void group(u64 users) {
    starts_.assign(users + 1, 0);
    for (const auto& part : parts_) {
      for (const LogRow& row : part.first) ++starts_[row.user + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    choices_.resize(starts_.back());
    ends_.assign(starts_.begin(), starts_.end() - 1);
    for (const auto& [rows, source] : std::exchange(parts_, {})) {
      for (const LogRow& row : rows) {
        choices_[ends_[row.user]++] = {row.item, row.weight, row.time, source,
                                       source == ChoiceSource::earlier_model};
      }
    }
    for (u64 user = 0; user < users; ++user) ends_[user] = starts_[user] + merge_repeats(of(user));
  }

  std::span<Choice> of(u64 user) {
    return {choices_.data() + starts_[user], ends_[user] - starts_[user]};
  }

 private:
  static u64 merge_repeats(std::span<Choice> choices) {
    std::ranges::sort(choices, {}, [](const Choice& c) {
      return std::tuple(c.item, c.source, c.time, c.weight);
    });
    u64 count = 0;
    for (const Choice& choice : choices) {
      if (count == 0 || choices[count - 1].item != choice.item) {
        choices[count++] = choice;
        continue;
      }
      Choice& first = choices[count - 1];
      first.weight = std::min(first.weight + choice.weight, std::numeric_limits<float>::max());
      first.time = choice.time;
      first.is_earlier = false;
    }
    return count;
  }

  std::vector<std::pair<std::vector<LogRow>, ChoiceSource>> parts_;
  std::vector<Choice> choices_;
  std::vector<u64> starts_;
  std::vector<u64> ends_;
};

std::vector<LogRow> rows_of(const Histories& histories) {
  std::vector<LogRow> rows;
  for (u32 user = 0; user < histories.users(); ++user) {
    for (u64 at = histories.starts[user]; at < histories.starts[user + 1]; ++at)
      rows.push_back(
          {user, histories.items[at], histories.weights[at], 0, static_cast<double>(at)});
  }
  return rows;
}

/// Numbers the items by falling popularity.
void number_items(ChoiceTable& table, const IdList& items, Catalogue& catalogue) {
  std::vector<u64> counts(items.size());
  for (u32 user = 0; user < catalogue.users.size(); ++user) {
    for (const Choice& choice : table.of(user)) ++counts[choice.item];
  }
  std::vector<u32> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](u32 a, u32 b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : items.text(a) < items.text(b);
  });
  std::vector<u32> places(items.size());
  for (const u32 item : order) places[item] = catalogue.items.add(items.text(item));
  for (u32 user = 0; user < catalogue.users.size(); ++user) {
    for (Choice& choice : table.of(user)) choice.item = places[choice.item];
  }
}

/// Each user's items in the order of time. Equal times say nothing of the order, and that of the
/// items' numbers would make the rarest ones the latest.
Histories ordered_histories(ChoiceTable& table, u64 users, bool shuffles_ties) {
  Histories histories;
  for (u64 user = 0; user < users; ++user) {
    std::ranges::sort(table.of(user), {}, [&](const Choice& c) {
      return std::tuple(!c.is_earlier, c.time, shuffles_ties ? mix64(user << 32 | c.item) : c.item);
    });
    for (const Choice& choice : table.of(user)) histories.add(choice.item, choice.weight);
    histories.end_user();
  }
  return histories;
}

/// Whether a user, with their own random numbers, is among those who are validated.
bool takes_part(const Random& own, double candidates) {
  return own.uniform(0) * candidates < kMostValidatedUsers;
}

/// The choices in a log that training never sees, of the users and items that it knows.
Histories unseen_choices(const Source& source, const LogReading& reading,
                         const Catalogue& catalogue, Threads& threads, Notes& notes) {
  IdList users(reading.earlier.rules);
  IdList items = users;
  std::vector<std::vector<u32>> chosen(catalogue.users.size());
  for (const LogRow& row : read_log(source, reading, users, items, threads, notes).rows) {
    const u32 user = catalogue.users.find(users.text(row.user));
    const u32 item = catalogue.items.find(items.text(row.item));
    if (user != IdList::kAbsent && item != IdList::kAbsent) chosen[user].push_back(item);
  }
  const Random random(~reading.options.seed.value());
  Histories held_out;
  for (u64 user = 0; user < chosen.size(); ++user) {
    std::set<u32> fresh(chosen[user].begin(), chosen[user].end());
    for (const u32 item : catalogue.histories.items_of(user)) fresh.erase(item);
    if (!takes_part(random.stream(user), users.size())) fresh.clear();
    for (const u32 item : fresh) held_out.add(item, 1);
    held_out.end_user();
  }
  return held_out;
}

/// Holds out the validation file's choices, or else a share of each user's: the latest, if there
/// are times. A user keeps at least one.
void hold_out(ChoiceTable& table, u64 users, const LoadOptions& load, RankingData& data) {
  const ChoiceSource source = load.validation ? ChoiceSource::validation_file : ChoiceSource::log;
  const double share = load.validation ? 1 : load.validation_fraction;
  const auto could_go = [&](const Choice& choice) { return choice.source == source; };
  const auto expected = [&](u64 user) {
    const auto choices = table.of(user);
    return std::min(share * static_cast<double>(std::ranges::count_if(choices, could_go)),
                    static_cast<double>(std::max<u64>(choices.size(), 1) - 1));
  };
  double validated = 0;
  for (u64 user = 0; user < users; ++user) validated += std::min(expected(user), 1.0);
  const Random random(~load.seed);
  std::vector<std::pair<double, u64>> order;
  for (u64 user = 0; user < users; ++user) {
    const auto choices = table.of(user);
    const Random own = random.stream(user);
    const u64 count =
        takes_part(own, validated) ? static_cast<u64>(expected(user) + own.uniform(1)) : 0;
    order.clear();
    for (u64 i = 0; count > 0 && i < choices.size(); ++i) {
      if (could_go(choices[i]))
        order.emplace_back(data.is_timed ? -static_cast<double>(i) : own.uniform(2 + i), i);
    }
    std::ranges::sort(order);
    std::vector<bool> goes(choices.size());
    for (u64 i = 0; i < count; ++i) goes[order[i].second] = true;
    for (u64 i = 0; i < choices.size(); ++i)
      (goes[i] ? data.held_out : data.train).add(choices[i].item, choices[i].weight);
    data.train.end_user();
    data.held_out.end_user();
  }
  if (!data.validates()) data.train = data.held_out = {};
}

/// Adds the file's ids to `ids`, and tells of those that it lacks.
void join_side_file(const SideFile& file, const std::string& column, bool has_earlier_rows,
                    IdList& ids, Notes& notes) {
  const u32 in_log = ids.size();
  const auto joined = static_cast<u64>(
      std::ranges::count_if(file.ids, [&](const std::string& id) { return ids.add(id) < in_log; }));
  if (has_earlier_rows || joined == in_log) return;
  if (joined == 0) {
    fail(ErrorCode::bad_input, "no {} of {} is in the log: it has ids like {}, and the log like {}",
         column, file.name, shown(file.ids[0]), shown(ids.text(0)));
  }
  notes.push_back(fmt::format("{}{} lacks {} of the log's {}", 2 * joined < in_log ? kWarning : "",
                              file.name, in_log - joined, counted(in_log, "id")));
}

/// `ids` are those of the users and of the items.
void add_side_files(const RankingSources& sources, const TrainOptions& options,
                    std::array<IdList*, 2> ids, Threads& threads, RankingData& data) {
  const RankingOptions& names = options.ranking;
  std::vector<std::string> side_columns;
  for (const u32 tower : {kUserTower, kItemTower}) {
    const std::string& path = tower == kUserTower ? names.users : names.items;
    const std::string& column = tower == kUserTower ? names.user : names.item;
    const KeptColumns* const kept = data.earlier ? data.earlier->side_columns(tower) : nullptr;
    std::optional<SideFile> file;
    if (sources.sides[tower] || !path.empty()) {
      file = read_side_file(sources.sides[tower].value_or(Source{{path}, nullptr, options.read}),
                            column, *ids[tower], data.format, threads, data.notes);
      for (const FrameColumn& each : file->columns) side_columns.push_back(each.name);
      join_side_file(*file, column, kept != nullptr, *ids[tower], data.notes);
    }
    if (kept != nullptr) {
      data.sides[tower] = continue_side_file(*kept, file, options.columns, threads, data.notes);
      for (const std::string& id : data.sides[tower]->ids) ids[tower]->add(id);
    } else if (file) {
      data.sides[tower] = encode_side_file(std::move(*file), options.columns, threads, data.notes);
    }
  }
  if (!data.earlier) check_side_options(options, side_columns, data.format.columns);
}

}  // namespace

Fingerprint RankingData::fingerprint(u64 initial_weights) const {
  u64 hash = 0;
  const auto add = [&](const auto& values) {
    const std::span span(values);
    hash =
        mix64(hash) + hash_bytes({reinterpret_cast<const char*>(span.data()), span.size_bytes()});
  };
  add(catalogue->users.to_bytes());
  add(catalogue->items.to_bytes());
  for (const Histories* each : {&catalogue->histories, &held_out}) {
    add(each->starts);
    add(each->items);
    add(each->weights);
  }
  for (const std::optional<SideColumns>& side : sides) {
    if (!side) continue;
    const Dataset& rows = side->data.train;
    for (const std::string& id : side->ids) add(id);
    add(rows.ids);
    add(rows.numbers);
    for (const Bags& bags : rows.bags) add(bags.ids);
  }
  const u64 rows = std::exchange(hash, 1);
  for (const std::optional<SideColumns>& side : sides) {
    if (side) add(side->cells);
  }
  return {rows, hash, initial_weights};
}

RankingData load_ranking_data(const RankingSources& sources, const TrainOptions& options,
                              std::shared_ptr<const RankingModel> earlier, Threads& threads,
                              LogRules rules) {
  const double start = now_seconds();
  const LoadOptions load = load_options(options);
  const auto catalogue = std::make_shared<Catalogue>();
  RankingData data{.catalogue = catalogue,
                   .format = {.rules = rules.cells},
                   .is_timed = !options.columns.split_by.empty(),
                   .earlier = std::move(earlier)};
  IdList& users = catalogue->users;
  users = catalogue->items = IdList(data.earlier ? data.earlier->format.rules : rules.cells);
  IdList items = users;
  ChoiceTable table;
  if (data.earlier) {
    users = data.earlier->catalogue->users;
    require(users.size() > 0, "the model of --from is a copy with no histories to learn from");
    items = data.earlier->catalogue->items;
    data.format = data.earlier->format;
    table.add(rows_of(data.earlier->catalogue->histories), ChoiceSource::earlier_model);
  }
  Log log = read_log(sources.log, {options, data.format}, users, items, threads, data.notes);
  data.format = log.format;
  table.add(std::move(log.rows), ChoiceSource::log);
  const bool keeps_file_apart = load.validation && options.refit != true;
  if (load.validation && !keeps_file_apart) {
    table.add(
        read_log(*load.validation, {options, data.format}, users, items, threads, data.notes).rows,
        ChoiceSource::validation_file);
  }
  if (items.size() < 2) {
    fail(ErrorCode::bad_input, "{} has only the item {} in column {}, so there is nothing to rank",
         log.name, shown(items.text(0)), shown(options.ranking.item));
  }
  add_side_files(sources, options, {&users, &items}, threads, data);

  table.group(users.size());
  number_items(table, items, *catalogue);
  for (const u32 item : data.earlier ? data.earlier->catalogue->retired : std::vector<u32>())
    catalogue->retired.push_back(catalogue->items.find(items.text(item)));
  std::ranges::sort(catalogue->retired);
  catalogue->histories =
      ordered_histories(table, users.size(), data.is_timed && rules.shuffles_ties);
  if (keeps_file_apart) {
    data.held_out = unseen_choices(*load.validation, {options, data.format, /*is_test=*/true},
                                   *catalogue, threads, data.notes);
  } else {
    hold_out(table, users.size(), load, data);
  }
  data.notes.push_back(fmt::format("data: {} of {} with {}, read in {:.2f} s",
                                   counted(catalogue->histories.items.size(), "interaction"),
                                   counted(users.size(), "user"), counted(items.size(), "item"),
                                   now_seconds() - start));
  return data;
}

RankingData hold_out_fold(RankingData all, u64 fold, u64 folds, u64 seed) {
  const Histories& histories = all.catalogue->histories;
  all.train = all.held_out = {};
  for (u64 user = 0; user < histories.users(); ++user) {
    const Random own = Random(~seed).stream(user);
    const u64 count = histories.count(user);
    const bool is_split = count > 1 && takes_part(own, histories.users());
    for (u64 i = 0; i < count; ++i) {
      const u64 part =
          all.is_timed ? i * (folds + 1) / count : 1 + (i + own.bits(1) % folds) % folds;
      if (is_split && all.is_timed && part > fold + 1) break;
      (is_split && part == fold + 1 ? all.held_out : all.train)
          .add(histories.items_of(user)[i], histories.weights_of(user)[i]);
    }
    all.train.end_user();
    all.held_out.end_user();
  }
  require(all.validates(), "the users have too few items to make {} folds", folds);
  return all;
}

}  // namespace weft
