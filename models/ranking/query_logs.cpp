#include "weft/models/ranking/query_logs.h"

#include <algorithm>

#include "weft/support/fail.h"

namespace weft {
namespace {

Input input_like_log(const RankingModel& model, Source source) {
  if (!source.read.missing) source.read.missing = model.options.read.missing;
  return rereadable(source);
}

std::vector<std::string> ids_of_input(const RankingModel& model, const Input& input,
                                      const std::string& column, Notes& notes) {
  Notes own;
  auto ids = read_ids(input, column, model.catalogue->ids(model.tower_of(column)), model.format,
                      model.host->threads(), own);
  notes.insert(notes.end(), own.begin(), own.end());
  return ids;
}

/// Each user's items, oldest first if the log has the model's times, and else as they come.
class ItemsByUser {
 public:
  ItemsByUser() = default;
  ItemsByUser(const RankingModel& model, const Input& input, Notes& notes)
      : users(model.format.rules) {
    IdList items = users;
    Log log = read_log(
        input,
        {.options = model.options, .earlier = model.format, .is_test = true, .takes_times = true},
        users, items, model.host->threads(), notes);
    std::ranges::stable_sort(log.rows, {}, &LogRow::time);
    lists_.resize(users.size());
    for (const LogRow& row : log.rows) lists_[row.user].emplace_back(items.text(row.item));
  }

  void append_to(std::vector<std::string>& items, const std::string& user) const {
    if (const u32 index = users.find(user); index != IdList::kAbsent)
      items.insert(items.end(), lists_[index].begin(), lists_[index].end());
  }

  IdList users;

 private:
  std::vector<std::vector<std::string>> lists_;
};

}  // namespace

std::vector<std::string> ids_in(const Recommender& model, const Source& source,
                                const std::string& column, Notes& notes) {
  return ids_of_input(model.state(), input_like_log(model.state(), source), column, notes);
}

std::vector<Query> queries_from(const Recommender& model, std::optional<std::vector<Query>> named,
                                const QueryLogs& logs, RecommendOptions& options, Notes& notes) {
  const RankingModel& state = model.state();
  const auto read = [&](const std::optional<Source>& log) {
    return log ? ItemsByUser(state, input_like_log(state, *log), notes) : ItemsByUser();
  };
  const ItemsByUser histories = read(logs.histories);
  const ItemsByUser candidates = read(logs.candidates);
  ItemsByUser excluded;
  if (logs.exclude) {
    const Input input = input_like_log(state, *logs.exclude);
    if (is_log(input, {state.options, state.format}, state.host->threads())) {
      excluded = ItemsByUser(state, input, notes);
    } else {
      for (std::string& id : ids_of_input(state, input, state.options.ranking.item, notes))
        options.exclude.push_back(std::move(id));
    }
  }

  std::vector<Query> queries = named ? std::move(*named) : std::vector<Query>();
  const IdList& users = logs.histories    ? histories.users
                        : logs.candidates ? candidates.users
                                          : state.catalogue->users;
  require(named || users.size() > 0, "the model holds no users, so it needs histories");
  for (u32 user = 0; !named && user < users.size(); ++user)
    queries.push_back({std::string(users.text(user))});
  u64 without_candidates = 0;
  for (Query& query : queries) {
    histories.append_to(query.history, query.user);
    excluded.append_to(query.exclude, query.user);
    if (!logs.candidates) continue;
    candidates.append_to(query.candidates.emplace(), query.user);
    without_candidates += query.candidates->empty() ? 1 : 0;
  }
  if (without_candidates > 0)
    notes.push_back(counted(without_candidates, "user") + " with no candidates got no items");
  return queries;
}

}  // namespace weft
