#pragma once

#include "weft/models/ranking/ranking_model.h"

namespace weft {

/// Files or frames with a row for each user and item.
struct QueryLogs {
  std::optional<Source> histories;
  std::optional<Source> candidates;
  std::optional<Source> exclude;  ///< Without the users' column, it is for everyone.
};

/// The ids in a file that has the users' or the items' column, or one id to a line.
std::vector<std::string> ids_in(const Recommender& model, const Source& source,
                                const std::string& column, Notes& notes);

/// The `named` queries, with their rows of the logs. Without any, there is a query for each user of
/// the histories, or else of the candidates, or else of the model.
std::vector<Query> queries_from(const Recommender& model, std::optional<std::vector<Query>> named,
                                const QueryLogs& logs, RecommendOptions& options, Notes& notes);

}  // namespace weft
