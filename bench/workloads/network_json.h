#pragma once

#include "weft/bench/results/json_fields.h"
#include "weft/bench/workloads/workloads.h"

// The "network" of a suite file: what workload_like() makes.
namespace weft::bench {

Json network_json(const Workload& workload);
/// Refuses a field that is unknown or out of range, by name.
Workload read_network(const JsonReader& reader);

}  // namespace weft::bench
