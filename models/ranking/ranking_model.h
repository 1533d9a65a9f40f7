#pragma once

#include <memory>
#include <optional>

#include "weft/models/ranking/ranking_data.h"
#include "weft/models/recommender.h"

namespace weft {

class MappedFile;

/// Scales a vector to unit length, unless it is zero, and returns the length that it had.
double make_unit(std::span<float> vector);

/// What serving needs of the towers, in host memory.
struct TowerVectors {
  static constexpr const char* kUsers = "embedding.user";
  static constexpr const char* kItems = "embedding.item";

  TowerVectors() = default;
  /// Uninitialised.
  TowerVectors(Device& host, const Catalogue& catalogue, u64 width, ElementType type);

  NamedMatrix users;            ///< With their histories pooled in.
  NamedMatrix items;            ///< At unit length.
  std::vector<float> new_user;  ///< What a history is added to for someone unknown.
  float item_length = 1;        ///< The mean before scaling, which --from gives them again.
  double recency = 0;

  /// vector += sign · the pooled history.
  void add_history(Device& host, std::span<const u32> history, std::span<const float> weights,
                   float sign, std::span<float> vector) const;
};

/// The state of a Recommender.
struct RankingModel {
  std::shared_ptr<Device> device;  ///< Searches.
  std::shared_ptr<Device> host;    ///< Holds the vectors. It is the same device, if that is a CPU.
  TrainOptions options;
  std::shared_ptr<const Catalogue> catalogue;
  TowerVectors vectors;
  /// Of the trial that chose the settings, on the held-out interactions.
  std::optional<RankingMetrics> validation;
  u64 steps = 0;
  std::shared_ptr<const MappedFile> mapping;

  // Set by finished().
  NamedMatrix searched_items;  ///< On `device`.
  std::vector<u32> popularity;

  /// Whether `column` is the user's. Throws unless it is that or the item's.
  bool names_users(std::string_view column) const;
};

/// The device itself if it computes in host memory, and else a CPU.
std::shared_ptr<Device> host_beside(const std::shared_ptr<Device>& device);

/// Makes it ready to search.
std::shared_ptr<const RankingModel> finished(RankingModel model);

}  // namespace weft
