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
  /// Otherwise times make no trend, no sequence model is tried, and each user's latest validate.
  bool heeds_order = true;
};
constexpr LogRules kLogRulesOfVersion3{ReadingRules::schema2, false, false};

/// What is popular, and who is active, after some choices.
struct Present {
  Trend trend;
  std::vector<u32> users;
};

/// All that ranking trains on.
struct RankingData {
  std::shared_ptr<const Catalogue> catalogue;
  /// The histories without what is held out of them; empty if that is nothing.
  Histories train;
  Histories held_out;
  std::array<std::optional<SideColumns>, 2> sides;  ///< By tower.
  LogFormat format;
  bool is_timed = false;
  bool heeds_order = false;  ///< It is timed, and its LogRules do.
  /// On a shared clock, the time of each item of the catalogue's histories, or else empty.
  std::vector<double> times;
  Trend earlier_trend;  ///< What `times` add to. With no earlier model, it is only a half-life.
  Present present;
  Present validated_present;   ///< As training knows it, if the held-out choices all come later.
  bool hides_item_ids = true;  ///< Now and then, if items have side columns.
  /// Of --from. Its histories are among the catalogue's, and are never held out.
  std::shared_ptr<const RankingModel> earlier;
  Notes notes;

  bool validates() const { return !held_out.items.empty(); }
  bool has_clock() const { return !times.empty(); }
  Present present_of(const Histories& histories, std::span<const double> own_times) const {
    return {continued(earlier_trend, histories, own_times), latest_users(histories, own_times)};
  }
  const Histories& training() const { return train.items.empty() ? catalogue->histories : train; }
  /// Identifies all of this, so that a run resumes on the data that it started with.
  Fingerprint fingerprint(u64 initial_weights) const;
};

/// An earlier model reads cells by its own rules.
RankingData load_ranking_data(const RankingSources& sources, const TrainOptions& options,
                              std::shared_ptr<const RankingModel> earlier, Threads& threads,
                              LogRules rules = {});

}  // namespace weft
