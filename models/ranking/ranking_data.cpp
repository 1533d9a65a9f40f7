#include "weft/models/ranking/ranking_data.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "weft/models/ranking/holding_out.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/random.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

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
    if (!is_validated(random.stream(user), users.size())) fresh.clear();
    for (const u32 item : fresh) held_out.add(item, 1);
    held_out.end_user();
  }
  return held_out;
}

/// Finds out whether the times are a shared clock, and if so what is popular now. An earlier model
/// has settled that, and the half-life.
void read_clock(ChoiceTable& table, RankingData& data) {
  const Catalogue& catalogue = *data.catalogue;
  std::vector<double> times;
  for (u32 user = 0; user < catalogue.users.size(); ++user) {
    for (const Choice& choice : table.of(user))
      times.push_back(choice.is_earlier ? kNoTime : choice.time);
  }
  if (data.earlier ? !data.earlier->trend : !is_shared_clock(catalogue.histories, times)) return;
  Trend& trend = data.earlier_trend;
  trend.counts.resize(catalogue.items.size());
  if (data.earlier) {
    const Trend& known = data.earlier->trend;
    for (u32 item = 0; item < known.counts.size(); ++item)
      trend.counts[catalogue.items.find(data.earlier->catalogue->items.text(item))] =
          known.counts[item];
    trend.half_life = known.half_life;
    trend.now = known.now;
  } else {
    trend.half_life = learn_half_life(catalogue.histories, times, catalogue.items.size());
  }
  data.present = data.present_of(catalogue.histories, times);
  data.times = std::move(times);
}

/// For each item of the histories, whether it first came from `source`.
std::vector<bool> come_from(ChoiceSource source, ChoiceTable& table, u64 users) {
  std::vector<bool> marks;
  for (u64 user = 0; user < users; ++user) {
    for (const Choice& choice : table.of(user)) marks.push_back(choice.source == source);
  }
  return marks;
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
  if (has_clock()) add(times);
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
  data.heeds_order = data.is_timed && rules.heeds_order;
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
  if (data.heeds_order) read_clock(table, data);
  if (keeps_file_apart) {
    data.validated_present = data.present;
    data.held_out = unseen_choices(*load.validation, {options, data.format, /*is_test=*/true},
                                   *catalogue, threads, data.notes);
  } else {
    const ChoiceSource source = load.validation ? ChoiceSource::validation_file : ChoiceSource::log;
    hold_out(data, come_from(source, table, users.size()), load);
  }
  data.notes.push_back(fmt::format("data: {} of {} with {}, read in {:.2f} s",
                                   counted(catalogue->histories.items.size(), "interaction"),
                                   counted(users.size(), "user"), counted(items.size(), "item"),
                                   now_seconds() - start));
  return data;
}

}  // namespace weft
