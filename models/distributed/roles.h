#pragma once

#include <string_view>

#include "weft/models/step/batch_source.h"

namespace weft {

enum class Strategy {
  allreduce,         ///< Every rank computes, holds the dense weights, and owns some table rows.
  parameter_server,  ///< The first ranks own all weights, and the others compute.
};

struct Distribution {
  Strategy strategy = Strategy::allreduce;
  u64 servers = 1;  ///< For a parameter server.
};

/// As flags spell it.
std::string_view strategy_name(Strategy strategy);
Strategy parse_strategy(std::string_view name);

/// Who does what. Owners are the first ranks and workers the last. Owner o holds rows o,
/// o + owners, … of each table, which spreads the frequent ids however they are numbered.
struct Roles {
  Roles(const Distribution& distribution, u32 own_rank, u32 rank_count);

  /// Throws unless so many ranks can take these roles.
  static void check(const Distribution& distribution, u32 ranks);

  bool centralised() const { return first_worker > 0; }
  bool owns() const { return rank < owners; }
  bool works() const { return rank >= first_worker; }
  u32 workers() const { return ranks - first_worker; }
  BatchShare share() const { return {works() ? rank - first_worker : workers(), workers()}; }

  u32 rank;
  u32 ranks;
  u32 owners;
  u32 first_worker = 0;
};

}  // namespace weft
