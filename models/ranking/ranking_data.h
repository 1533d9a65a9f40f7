#pragma once

#include <memory>

#include "weft/models/options.h"
#include "weft/models/ranking/tower_input.h"

namespace weft {

struct RankingModel;

struct RankingSources {
  Source log;
  std::optional<Source> users;  ///< These two take the place of the options' files.
  std::optional<Source> items;
};

/// Who is known, what there is, and who chose what. Items come by falling popularity, then by id.
struct Catalogue {
  IdList users;
  IdList items;
  Histories histories;
};

/// All that ranking trains on.
struct RankingData {
  std::shared_ptr<const Catalogue> catalogue;
  /// The histories, in two. Both are empty if nothing is held out.
  Histories train;
  Histories held_out;
  std::optional<SideColumns> user_side;
  std::optional<SideColumns> item_side;
  bool is_timed = false;
  /// Of --from. Its histories are among the catalogue's, and are never held out.
  std::shared_ptr<const RankingModel> earlier;
  Notes notes;

  bool validates() const { return !held_out.items.empty(); }
  /// Identifies all of this, so that a run resumes on the data that it started with.
  u64 fingerprint() const;
};

RankingData load_ranking_data(const RankingSources& sources, const TrainOptions& options,
                              std::shared_ptr<const RankingModel> earlier, Threads& threads);

}  // namespace weft
