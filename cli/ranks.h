#pragma once

#include <functional>

#include "weft/cli/command_line.h"
#include "weft/models/distributed/communicator.h"

namespace weft::cli {

/// Makes a command that joins the job if mpirun started it; `run` gets null if not. A rank that
/// fails says so and exits, which ends the others.
std::function<int(const Arguments&)> as_rank_if_launched(
    std::function<int(const Arguments&, Communicator* job)> run);

/// Replaces this process by an mpirun of the same command, with so many ranks on this machine.
[[noreturn]] void restart_as_ranks(u32 ranks);

}  // namespace weft::cli
