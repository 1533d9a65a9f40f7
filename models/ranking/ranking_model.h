#pragma once

#include <memory>
#include <optional>

#include "weft/models/ranking/histories.h"
#include "weft/models/ranking/sequence_encoder.h"
#include "weft/models/ranking/side_columns.h"
#include "weft/models/ranking/tower.h"
#include "weft/models/ranking/trend.h"
#include "weft/models/recommender.h"

namespace weft {

class ItemFilter;
class MappedFile;

/// Who is known, what there is, and who chose what. Items come by falling popularity, then by id.
struct Catalogue {
  IdList users;
  IdList items;
  Histories histories;
  std::vector<u32> retired;  ///< Rising: the items that are never offered.

  const IdList& ids(u32 tower) const { return tower == kUserTower ? users : items; }
};

/// Scales a vector to unit length, unless it is zero, and returns the length that it had.
double make_unit(std::span<float> vector);

/// What serving needs of the towers, in host memory.
struct TowerVectors {
  /// The vectors as the tables of a network with no layers, which is how files have them.
  static Network layout(const Catalogue& catalogue, u64 width, ElementType type);

  TowerVectors() = default;
  TowerVectors(const Network& layout, Weights tables);

  Weights weights;
  NamedMatrix users;            ///< With their histories added in.
  NamedMatrix items;            ///< At unit length.
  std::vector<float> new_user;  ///< What a history is added to for someone unknown.
  float item_length = 1;        ///< The mean before scaling, which --from gives them again.
  double recency = 0;
  std::shared_ptr<const SequenceEncoder> encoder;  ///< If null, histories are pooled.
  std::vector<float> biases;  ///< What each item adds to its cosine; empty if nothing.

  /// Adds `sign` times each history, from user `first` on, to a row of `vectors`.
  void add_histories(Device& host, const Histories& histories, u64 first, float sign,
                     std::span<float> vectors) const;
};

/// A tower that is more than its table of ids, which the vectors alone could not restore.
struct KeptTower {
  std::optional<KeptColumns> side;
  Network network;
  Weights weights;  ///< In host memory.
};

/// The state of a Recommender.
struct RankingModel {
  std::shared_ptr<Device> device;  ///< Searches. It is the host, if the items outgrow another.
  std::shared_ptr<Device> host;    ///< Holds the vectors. It is the same device, if that is a CPU.
  TrainOptions options;
  std::shared_ptr<const Catalogue> catalogue;
  TowerVectors vectors;
  std::array<std::optional<KeptTower>, 2> towers;
  LogFormat format;
  Trend trend;
  /// Its validation is the final fit's or, if that had none, the one of the trial that it follows.
  MemberSummary training;
  std::shared_ptr<const MappedFile> mapping;

  // Set by finished().
  NamedMatrix searched_items;  ///< On `device`.
  Tensor host_biases;
  Tensor searched_biases;
  std::vector<u32> trending;  ///< With a trend, all items from the most popular now on.
  std::vector<float> trend_shares;
  std::shared_ptr<ItemFilter> item_filter;
  /// How many users chose each item, and of how many. Both outlast the erasing of users.
  std::vector<u32> popularity;
  u64 population = 0;

  /// The tower whose ids are in `column`. Throws unless that is the user's or the item's.
  u32 tower_of(std::string_view column) const;
  const KeptColumns* side_columns(u32 tower) const;
};

/// The device itself if it computes in host memory, and else a CPU.
std::shared_ptr<Device> host_beside(const std::shared_ptr<Device>& device);

/// Makes it ready to search.
std::shared_ptr<const RankingModel> finished(RankingModel model);

}  // namespace weft
