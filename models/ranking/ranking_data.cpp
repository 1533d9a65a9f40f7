#include "weft/models/ranking/ranking_data.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "weft/models/ranking/ranking_model.h"
#include "weft/models/tuning/settings.h"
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
      rows.push_back({user, histories.items[at], histories.weights[at], static_cast<double>(at)});
  }
  return rows;
}

/// Numbers the items by falling popularity, and puts each user's in the order of time.
void order_items(ChoiceTable& table, const IdList& items, Catalogue& catalogue) {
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
    std::ranges::sort(table.of(user), {},
                      [](const Choice& c) { return std::tuple(!c.is_earlier, c.time, c.item); });
    for (const Choice& choice : table.of(user)) catalogue.histories.add(choice.item, choice.weight);
    catalogue.histories.end_user();
  }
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
    const bool takes_part = own.uniform(0) * validated < kMostValidatedUsers;
    const u64 count = takes_part ? static_cast<u64>(expected(user) + own.uniform(1)) : 0;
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

}  // namespace

u64 RankingData::fingerprint() const {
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
  for (const auto* side : {&user_side, &item_side}) {
    if (!*side) continue;
    const Dataset& rows = (*side)->data.train;
    for (const std::string& id : (*side)->ids) add(id);
    add(rows.ids);
    add(rows.numbers);
    for (const Bags& bags : rows.bags) add(bags.ids);
  }
  return hash;
}

RankingData load_ranking_data(const RankingSources& sources, const TrainOptions& options,
                              std::shared_ptr<const RankingModel> earlier, Threads& threads) {
  const RankingOptions& names = options.ranking;
  const LogColumns columns{names.user, names.item, options.columns.weight, options.columns.split_by,
                           options.columns.dates};
  const LoadOptions load = load_options(options);
  RankingData data{.is_timed = !columns.time.empty(), .earlier = std::move(earlier)};
  const auto catalogue = std::make_shared<Catalogue>();
  IdList& users = catalogue->users;
  IdList items;
  ChoiceTable table;
  if (data.earlier) {
    users = data.earlier->catalogue->users;
    items = data.earlier->catalogue->items;
    table.add(rows_of(data.earlier->catalogue->histories), ChoiceSource::earlier_model);
  }
  Log log = read_log(sources.log, columns, users, items, threads, data.notes);
  table.add(std::move(log.rows), ChoiceSource::log);
  if (load.validation) {
    table.add(read_log(*load.validation, columns, users, items, threads, data.notes).rows,
              ChoiceSource::validation_file);
  }
  if (items.size() < 2) {
    fail(ErrorCode::bad_input, "{} has only the item {} in column {}, so there is nothing to rank",
         log.name, shown(items.text(0)), shown(names.item));
  }

  std::vector<std::string> side_columns;
  const auto join = [&](std::optional<Source> source, const std::string& path,
                        const std::string& column, IdList& ids) -> std::optional<SideColumns> {
    if (!source && path.empty()) return std::nullopt;
    if (!source) source = Source{.paths = {path}, .read = options.read};
    SideFile file = read_side_file(*source, column, threads, data.notes);
    for (const FrameColumn& each : file.columns) side_columns.push_back(each.name);
    const u32 in_log = ids.size();
    const auto joined = static_cast<u64>(std::ranges::count_if(
        file.ids, [&](const std::string& id) { return ids.add(id) < in_log; }));
    if (joined == 0) {
      fail(ErrorCode::bad_input,
           "no {} of {} is in the log: it has ids like {}, and the log like {}", column, file.name,
           shown(file.ids[0]), shown(ids.text(0)));
    }
    if (joined < in_log) {
      data.notes.push_back(fmt::format("{}{} lacks {} of the log's {}",
                                       2 * joined < in_log ? "warning: " : "", file.name,
                                       in_log - joined, counted(in_log, "id")));
    }
    return encode_side_file(std::move(file), column, options.columns, threads, data.notes);
  };
  data.user_side = join(sources.users, names.users, names.user, users);
  data.item_side = join(sources.items, names.items, names.item, items);
  check_side_options(options.columns, side_columns, log.columns);

  table.group(users.size());
  order_items(table, items, *catalogue);
  hold_out(table, users.size(), load, data);
  data.catalogue = catalogue;
  return data;
}

}  // namespace weft
