#pragma once

#include <array>
#include <memory>
#include <optional>

#include "weft/data/encode/fingerprint.h"
#include "weft/models/ranking/ranking_model.h"

namespace weft {

struct RankingSources {
  Source log;
  std::array<std::optional<Source>, 2> sides;  ///< They take the place of the options' files.
};

/// What a run keeps of the release that began it.
struct LogRules {
  ReadingRules cells = ReadingRules::current;
  bool shuffles_ties = true;  ///< Otherwise items with equal times come by falling popularity.
};
constexpr LogRules kLogRulesOfVersion3{ReadingRules::schema2, false};

/// All that ranking trains on.
struct RankingData {
  std::shared_ptr<const Catalogue> catalogue;
  /// The histories without what is held out of them; empty if that is nothing.
  Histories train;
  Histories held_out;
  std::array<std::optional<SideColumns>, 2> sides;  ///< By tower.
  LogFormat format;
  bool is_timed = false;
  bool hides_item_ids = true;  ///< Now and then, if items have side columns.
  /// Of --from. Its histories are among the catalogue's, and are never held out.
  std::shared_ptr<const RankingModel> earlier;
  Notes notes;

  bool validates() const { return !held_out.items.empty(); }
  const Histories& training() const { return train.items.empty() ? catalogue->histories : train; }
  /// Identifies all of this, so that a run resumes on the data that it started with.
  Fingerprint fingerprint(u64 initial_weights) const;
};

/// An earlier model reads cells by its own rules.
RankingData load_ranking_data(const RankingSources& sources, const TrainOptions& options,
                              std::shared_ptr<const RankingModel> earlier, Threads& threads,
                              LogRules rules = {});

/// With a part of each user's items held out. With times, the histories make `folds` + 1 periods,
/// and each but the first is predicted from those before it.
RankingData hold_out_fold(RankingData all, u64 fold, u64 folds, u64 seed);

}  // namespace weft
