#include "weft/models/distributed/roles.h"

#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"

namespace weft {

std::string_view strategy_name(Strategy strategy) {
  return strategy == Strategy::allreduce ? "allreduce" : "parameter-server";
}

Strategy parse_strategy(std::string_view name) {
  const std::vector<std::string> names{std::string(strategy_name(Strategy::allreduce)),
                                       std::string(strategy_name(Strategy::parameter_server))};
  return static_cast<Strategy>(parse_choice("--strategy", name, names));
}

Roles::Roles(const Distribution& distribution, u32 own_rank, u32 rank_count)
    : rank(own_rank), ranks(rank_count), owners(rank_count) {
  check(distribution, ranks);
  if (distribution.strategy == Strategy::parameter_server)
    owners = first_worker = static_cast<u32>(distribution.servers);
}

void Roles::check(const Distribution& distribution, u32 ranks) {
  if (distribution.strategy == Strategy::allreduce) return;
  require(distribution.servers > 0, "--servers must be at least 1");
  require(distribution.servers < ranks,
          "--strategy parameter-server needs more ranks than its --servers {}, and has {}: start "
          "more with mpirun -n",
          distribution.servers, ranks);
}

}  // namespace weft
