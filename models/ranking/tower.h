#pragma once

#include <array>
#include <optional>

#include "weft/data/schema.h"
#include "weft/models/options.h"

namespace weft {

// The order of Network::towers().
constexpr u32 kUserTower = 0;
constexpr u32 kItemTower = 1;
constexpr std::array<std::string_view, 2> kTowerNames{"user", "item"};

/// The width that complete options give the towers' outputs.
u32 tower_width(const TrainOptions& complete);

/// False for a sequence model's users: a vector of their own would know what they choose later.
bool learns_ids(u32 tower, const TrainOptions& complete);

/// From one of so many ids, and the columns of any `side` schema, to a vector: the sum of their
/// embeddings and a linear map of the numbers. Hidden layers add to that sum. The first table is
/// that of the ids, and its row 0 stands for an unknown one. In a sequence model, the user tower
/// adds the state of the history, whose parameters come first.
Network tower_network(u32 tower, u64 ids, const Schema* side, const TrainOptions& complete);

}  // namespace weft
